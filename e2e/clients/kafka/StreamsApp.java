import java.io.IOException;
import java.nio.file.Files;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;

/** A Kafka Streams application with the default exception handlers, which shut it down on a bad record. */
final class StreamsApp {
    private StreamsApp() {}

    static Host.Running start(Host.App app, Handler handler) throws IOException {
        var properties = new Properties();
        properties.put("bootstrap.servers", app.broker());
        properties.put("application.id", app.group());
        properties.put("state.dir", Files.createTempDirectory("streams").toString());
        properties.putAll(app.properties());

        Serializer<Order> neverWritten = (topic, order) -> {
            throw new UnsupportedOperationException("this topology writes no orders");
        };
        var builder = new StreamsBuilder();
        builder.stream(app.topic(), Consumed.with(Serdes.String(), Serdes.serdeFrom(neverWritten, new OrderDeserializer())))
                .foreach((key, order) -> handler.handle(order));
        var streams = new KafkaStreams(builder.build(), properties);
        streams.setStateListener((now, before) -> {
            if (now == KafkaStreams.State.ERROR) {
                handler.report("died", "");
            }
        });
        streams.start();
        return streams::close;
    }
}
