import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.errors.RecordDeserializationException;

/** The consumer of Kafka's own documentation: subscribe, then poll and handle in a loop. */
final class PollLoop extends Loop {
    PollLoop(Host.App app, Handler handler) {
        super(app, handler);
    }

    @Override
    void consume(Properties properties) throws InterruptedException {
        properties.putIfAbsent("auto.offset.reset", "earliest");
        if (app.commitEvery() > 0) {
            properties.put("enable.auto.commit", "false");
        }
        try (var consumer = new KafkaConsumer<String, Object>(properties)) {
            consumer.subscribe(List.of(app.topic()));
            int uncommitted = 0;
            while (!stopping) {
                uncommitted += pollAndHandle(consumer);
                if (app.commitEvery() > 0 && uncommitted >= app.commitEvery()) {
                    consumer.commitSync();
                    uncommitted = 0;
                }
            }
        }
    }

    private int pollAndHandle(KafkaConsumer<String, Object> consumer) throws InterruptedException {
        try {
            var records = consumer.poll(Duration.ofMillis(500));
            for (var record : records) {
                // A test may choose IntegerDeserializer in place of ours.
                handler.handle(record.value() instanceof Integer id ? new Order(id, 0) : (Order) record.value());
            }
            return records.count();
        } catch (RecordDeserializationException e) {
            if (!app.retryForever()) {
                throw e;
            }
            Thread.sleep(200);
            return 0;
        }
    }
}
