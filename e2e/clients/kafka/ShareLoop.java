import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;

/** A member of a share group. It starts at the end of the log, and each poll acknowledges the records of the poll before. */
final class ShareLoop extends Loop {
    ShareLoop(Host.App app, Handler handler) {
        super(app, handler);
    }

    @Override
    void consume(Properties properties) {
        try (var consumer = new KafkaShareConsumer<String, Order>(properties)) {
            consumer.subscribe(List.of(app.topic()));
            while (!stopping) {
                consumer.poll(Duration.ofMillis(500)).forEach(record -> handler.handle(record.value()));
            }
        }
    }
}
