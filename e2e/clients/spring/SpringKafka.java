import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.kafka.autoconfigure.KafkaAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.util.backoff.FixedBackOff;

/** Boot's set-up for Kafka, and the parts from which SpringApps makes its Kafka applications. */
@ImportAutoConfiguration(KafkaAutoConfiguration.class)
class SpringKafka {
    /** With the default error handler, it tries a record ten times and then skips it. */
    record Listener(Handler handler) {
        @KafkaListener(topics = "${app.topic}")
        void listen(String value) {
            handler.handle(value);
        }
    }

    /** It commits only what it has handled, so a record that was dead-lettered stays uncommitted until the next good one. */
    record ManualAckListener(Handler handler) {
        @KafkaListener(topics = "${app.topic}", ackMode = "MANUAL")
        void listen(String value, Acknowledgment acknowledgment) {
            handler.handle(value);
            acknowledgment.acknowledge();
        }
    }

    /** A failed record waits in TOPIC-retry for app.retry-delay milliseconds, twice, and then goes to TOPIC-dlt. */
    record RetryTopicListener(Handler handler) {
        @RetryableTopic(backOff = @BackOff(delayString = "${app.retry-delay:1000}"))
        @KafkaListener(topics = "${app.topic}")
        void listen(String value) {
            handler.handle(value);
        }

        @Bean
        static TaskScheduler scheduler() {
            return new ThreadPoolTaskScheduler();
        }
    }

    /** It retries a failed batch for ever, so its commit stays at the batch's start, ahead of the bad record. */
    record BatchListener(Handler handler) {
        @KafkaListener(topics = "${app.topic}", batch = "true")
        void listen(List<String> values) {
            values.stream().map(Order::parse).toList().forEach(handler::handle);
        }

        @Bean
        static DefaultErrorHandler errorHandler() {
            return new DefaultErrorHandler(new FixedBackOff(1000, FixedBackOff.UNLIMITED_ATTEMPTS));
        }
    }

    /**
     * After app.retries retries, nine as by default, a failed record goes to TOPIC-dlt. Spring fetches the rest of the
     * batch again after each failure, which allows a few dead letters a second. With no retries it keeps the batch.
     */
    static class DeadLetters {
        @Bean
        DefaultErrorHandler errorHandler(KafkaTemplate<?, ?> template, @Value("${app.retries:9}") long retries,
                Optional<ManualAckListener> manualAck) {
            var handler = new DefaultErrorHandler(new DeadLetterPublishingRecoverer(template), new FixedBackOff(0, retries));
            handler.setAckAfterHandle(manualAck.isEmpty());
            handler.setSeekAfterError(retries > 0);
            return handler;
        }

        @Bean
        ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> noPauseAfterFailure() {
            return container -> container.getContainerProperties().setPollTimeoutWhilePaused(Duration.ZERO);
        }
    }
}
