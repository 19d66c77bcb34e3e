import java.io.IOException;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Hosts Flink jobs, each on a small cluster of its own. A job commits at each checkpoint, and never joins its group. */
final class FlinkApps {
    private FlinkApps() {}

    public static void main(String[] args) throws IOException {
        new Host(FlinkApps::start).serve();
    }

    private static Host.Running start(Host.App app, Handler handler) throws Exception {
        Configuration settings = Configuration.fromMap(app.properties());
        for (String address : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            settings.setString(address, "127.0.0.1");
        }
        var environment = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        KafkaSource<String> orders = KafkaSource.<String>builder()
                .setBootstrapServers(app.broker())
                .setGroupId(app.group())
                .setTopics(app.topic())
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .build();
        int id = handler.id; // Flink serialises the function
        environment.fromSource(orders, WatermarkStrategy.noWatermarks(), "orders")
                .map(text -> {
                    Handler.of(id).handle(text);
                    return text;
                })
                .sinkTo(new DiscardingSink<>());
        var job = environment.executeAsync();
        return () -> job.cancel().get();
    }
}
