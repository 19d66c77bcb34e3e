import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** The smallest source connector: one task, which gets five orders a second from a Handler. It does not start while that fails. */
public final class OrderSource extends SourceConnector {
    private Map<String, String> config;

    @Override
    public void start(Map<String, String> properties) {
        config = properties;
        ConnectWorker.handlerOf(config).handle(new Order(0, 0));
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
    public static final class OrderTask extends SourceTask {
        private Map<String, String> config;
        private int id;

        @Override
        public void start(Map<String, String> properties) {
            config = properties;
        }

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(200);
            ConnectWorker.handlerOf(config).handle(new Order(++id, 100));
            return List.of(new SourceRecord(Map.of(), Map.of(), config.get("topics"), null, Map.of("id", id, "amount", 100)));
        }

        @Override
        public String version() {
            return "1";
        }

        @Override
        public void stop() {}
    }
}
