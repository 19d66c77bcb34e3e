import com.google.gson.Gson;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** The smallest sink connector: one task, which hands each record to a Handler. */
public final class OrderSink extends SinkConnector {
    private Map<String, String> config;

    @Override
    public void start(Map<String, String> properties) {
        config = properties;
    }

    @Override
    public Class<? extends Task> taskClass() {
        return OrderTask.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int maxTasks) {
        return List.of(config);
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public String version() {
        return "1";
    }

    @Override
    public void stop() {}

    /** The connector's task. */
    public static final class OrderTask extends SinkTask {
        private Handler handler;

        @Override
        public void start(Map<String, String> properties) {
            handler = ConnectWorker.handlerOf(properties);
        }

        @Override
        public void put(Collection<SinkRecord> records) {
            records.forEach(record -> handler.handle(new Gson().toJson(record.value())));
        }

        @Override
        public String version() {
            return "1";
        }

        @Override
        public void stop() {}
    }
}
