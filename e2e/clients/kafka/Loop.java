import java.util.Properties;
import org.apache.kafka.common.serialization.StringDeserializer;

/** What the two hand-written consumers share: a thread that runs until it is stopped, or dies of an exception. */
abstract class Loop {
    final Host.App app;
    final Handler handler;
    volatile boolean stopping;

    Loop(Host.App app, Handler handler) {
        this.app = app;
        this.handler = handler;
    }

    abstract void consume(Properties properties) throws InterruptedException;

    final Host.Running start() {
        var properties = new Properties();
        properties.put("bootstrap.servers", app.broker());
        properties.put("group.id", app.group());
        properties.put("key.deserializer", StringDeserializer.class);
        properties.put("value.deserializer", OrderDeserializer.class);
        properties.putAll(app.properties());
        var thread = new Thread(() -> {
            try {
                consume(properties);
            } catch (RuntimeException | InterruptedException e) {
                e.printStackTrace();
                handler.report("died", "");
            }
        });
        thread.start();
        return () -> {
            stopping = true;
            thread.join();
        };
    }
}
