import java.io.IOException;

/** Hosts the applications that use Apache Kafka's own libraries. */
final class KafkaApps {
    private KafkaApps() {}

    public static void main(String[] args) throws IOException {
        new Host((app, handler) -> switch (app.framework()) {
            case "java-loop" -> new PollLoop(app, handler).start();
            case "java-share" -> new ShareLoop(app, handler).start();
            case "streams" -> StreamsApp.start(app, handler);
            case "connect" -> app.worker().isEmpty()
                    ? ConnectWorker.startSink(app, handler) : ConnectCluster.startConnector(app, OrderSink.class, handler);
            case "connect-source" -> ConnectCluster.startConnector(app, OrderSource.class, handler);
            case "connect-worker" -> ConnectCluster.startWorker(app);
            default -> throw new IllegalArgumentException("no framework is named " + app.framework());
        }).serve();
    }
}
