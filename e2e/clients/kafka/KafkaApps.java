import java.io.IOException;

/** Hosts the applications that use Apache Kafka's own libraries. */
final class KafkaApps {
    private KafkaApps() {}

    public static void main(String[] args) throws IOException {
        new Host((app, handler) -> switch (app.framework()) {
            case "java-loop" -> new PollLoop(app, handler).start();
            case "java-share" -> new ShareLoop(app, handler).start();
            case "streams" -> StreamsApp.start(app, handler);
            case "connect" -> ConnectWorker.startSink(app, handler);
            default -> throw new IllegalArgumentException("no framework is named " + app.framework());
        }).serve();
    }
}
