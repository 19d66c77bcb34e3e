import java.nio.charset.StandardCharsets;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.retry.RepublishMessageRecoverer;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.rabbitmq.autoconfigure.RabbitAutoConfiguration;
import org.springframework.context.annotation.Bean;

/** Boot's set-up for RabbitMQ, and the parts from which SpringApps makes its AMQP applications. */
@ImportAutoConfiguration(RabbitAutoConfiguration.class)
class SpringAmqp {
    /** By default it holds up to 250 messages, and requeues one that fails. */
    record Listener(Handler handler) {
        @RabbitListener(queues = "${app.queue}")
        void listen(Message message) {
            handler.handle(new String(message.getBody(), StandardCharsets.UTF_8));
        }
    }

    /** Once the listener's retries are spent, it publishes the message to QUEUE.error. By default it adds no stack trace. */
    static class Republish {
        @Bean
        RepublishMessageRecoverer recoverer(
                RabbitTemplate template, @Value("${app.queue}") String queue, @Value("${app.stack-traces:false}") boolean traces) {
            return new RepublishMessageRecoverer(template, "", queue + ".error").includeStackTrace(traces);
        }
    }
}
