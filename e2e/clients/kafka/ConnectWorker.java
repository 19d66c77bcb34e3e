import java.io.IOException;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.connect.cli.ConnectStandalone;
import org.apache.kafka.connect.runtime.Herder;
import org.apache.kafka.connect.runtime.rest.entities.ConnectorInfo;
import org.apache.kafka.connect.util.FutureCallback;

/** Runs sinks in a standalone Kafka Connect worker. The sinks of one Kafka cluster share a worker. */
final class ConnectWorker {
    /** A property with this prefix goes to the worker, if this is its first sink. The others go to the connector. */
    private static final String WORKER_PREFIX = "worker.";
    private static final Map<String, Herder> WORKERS = new HashMap<>();

    private ConnectWorker() {}

    static Host.Running startSink(Host.App app, Handler handler) throws Exception {
        Herder worker = workerFor(app);
        String name = nameOf(app);
        var created = new FutureCallback<Herder.Created<ConnectorInfo>>();
        worker.putConnectorConfig(name, connectorConfig(app, OrderSink.class, handler), false, created);
        created.get();
        return () -> {
            var deleted = new FutureCallback<Herder.Created<ConnectorInfo>>();
            worker.deleteConnectorConfig(name, deleted);
            deleted.get();
        };
    }

    static String nameOf(Host.App app) {
        return app.group().replaceFirst("^connect-", "");
    }

    static Map<String, String> connectorConfig(Host.App app, Class<?> connector, Handler handler) {
        var config = new HashMap<>(app.properties());
        config.putAll(Map.of("name", nameOf(app), "connector.class", connector.getName(), "topics", app.topic(),
                "handler", Integer.toString(handler.id)));
        return config;
    }

    static Handler handlerOf(Map<String, String> connectorConfig) {
        return Handler.of(Integer.parseInt(connectorConfig.get("handler")));
    }

    static Map<String, String> commonProperties(Host.App app) {
        return Map.of(
                "bootstrap.servers", app.broker(),
                "plugin.discovery", "service_load",
                "key.converter", "org.apache.kafka.connect.storage.StringConverter",
                "value.converter", "org.apache.kafka.connect.json.JsonConverter",
                "value.converter.schemas.enable", "false");
    }

    private static synchronized Herder workerFor(Host.App app) throws IOException {
        if (!WORKERS.containsKey(app.broker())) {
            var properties = new HashMap<>(commonProperties(app));
            properties.put("listeners", "http://127.0.0.1:0");
            properties.put("offset.storage.file.filename", Files.createTempDirectory("connect").resolve("offsets").toString());
            app.properties().forEach((key, value) -> {
                if (key.startsWith(WORKER_PREFIX)) {
                    properties.put(key.substring(WORKER_PREFIX.length()), value);
                }
            });
            WORKERS.put(app.broker(), new ConnectStandalone().startConnect(properties).herder());
        }
        return WORKERS.get(app.broker());
    }
}
