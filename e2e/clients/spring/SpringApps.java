import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.boot.Banner;
import org.springframework.boot.builder.SpringApplicationBuilder;

/** Hosts the Spring Boot applications, each in a context of its own, with Boot's defaults for all that it does not set. */
final class SpringApps {
    private static final Map<String, List<Class<?>>> FRAMEWORKS = Map.of(
            "spring-kafka", List.of(SpringKafka.Listener.class),
            "spring-kafka-dead-letters", List.of(SpringKafka.Listener.class, SpringKafka.DeadLetters.class),
            "spring-kafka-manual-ack", List.of(SpringKafka.ManualAckListener.class, SpringKafka.DeadLetters.class),
            "spring-kafka-retry-topics", List.of(SpringKafka.RetryTopicListener.class),
            "spring-kafka-batch", List.of(SpringKafka.BatchListener.class),
            "spring-amqp", List.of(SpringAmqp.Listener.class),
            "spring-amqp-republish", List.of(SpringAmqp.Listener.class, SpringAmqp.Republish.class));

    private SpringApps() {}

    public static void main(String[] args) throws IOException {
        new Host(SpringApps::start).serve();
    }

    /** One at a time, because each start sets up the logging of the whole process again. */
    private static synchronized Host.Running start(Host.App app, Handler handler) {
        var properties = new HashMap<String, Object>(Map.of(
                "logging.level.root", "off",
                "spring.kafka.bootstrap-servers", app.broker(),
                "spring.kafka.consumer.group-id", app.group(),
                "spring.kafka.consumer.auto-offset-reset", "earliest",
                "spring.rabbitmq.addresses", app.broker(),
                "spring.rabbitmq.virtual-host", app.vhost(),
                "app.topic", app.topic(),
                "app.queue", app.queue()));
        properties.putAll(app.properties());
        return new SpringApplicationBuilder(FRAMEWORKS.get(app.framework()).toArray(Class<?>[]::new))
                .sources(app.queue().isEmpty() ? SpringKafka.class : SpringAmqp.class)
                .initializers(context -> context.getBeanFactory().registerSingleton("handler", handler))
                .properties(properties)
                .bannerMode(Banner.Mode.OFF)
                .run()::close;
    }
}
