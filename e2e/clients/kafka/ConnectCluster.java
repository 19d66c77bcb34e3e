import com.google.gson.Gson;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.connect.cli.ConnectDistributed;

/** Runs distributed Kafka Connect workers, and gives them connectors through their REST API. */
final class ConnectCluster {
    private static final int ATTEMPTS = 300;

    private ConnectCluster() {}

    static Host.Running startWorker(Host.App app) {
        var properties = new HashMap<>(ConnectWorker.commonProperties(app));
        properties.putAll(Map.of("listeners", app.worker(), "group.id", app.group(), "status.storage.topic", app.topic(),
                "config.storage.topic", app.group() + "-configs", "offset.storage.topic", app.group() + "-offsets",
                "offset.storage.partitions", "1"));
        for (String store : new String[] {"status", "config", "offset"}) {
            properties.put(store + ".storage.replication.factor", "1");
        }
        properties.putAll(app.properties());
        return new ConnectDistributed().startConnect(properties)::stop;
    }

    static Host.Running startConnector(Host.App app, Class<?> connector, Handler handler) throws Exception {
        String name = ConnectWorker.nameOf(app);
        String address = app.worker() + "/connectors/" + URLEncoder.encode(name, StandardCharsets.UTF_8).replace("+", "%20");
        call("PUT", address + "/config", new Gson().toJson(ConnectWorker.connectorConfig(app, connector, handler)));
        return () -> call("DELETE", address, "");
    }

    /** A worker refuses calls while it starts or rebalances. */
    private static void call(String method, String address, String body) throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(URI.create(address)).header("Content-Type", "application/json")
                .method(method, HttpRequest.BodyPublishers.ofString(body)).build();
        var client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        for (int attempt = 1; ; attempt++) {
            var response = client.send(request, HttpResponse.BodyHandlers.ofString());
            if (response.statusCode() < 300) {
                return;
            }
            if (response.statusCode() == 400 || attempt == ATTEMPTS) {
                throw new IOException(method + " " + address + ": " + response.body());
            }
            Thread.sleep(200);
        }
    }
}
