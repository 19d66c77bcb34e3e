import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.serialization.Deserializer;

/** Fails inside poll() on a record that is no order, as any strict deserializer does. */
public final class OrderDeserializer implements Deserializer<Order> {
    @Override
    public Order deserialize(String topic, byte[] data) {
        return Order.parse(new String(data, StandardCharsets.UTF_8));
    }
}
