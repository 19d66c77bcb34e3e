import kafkajs from "kafkajs";
import snappy from "kafkajs-snappy";

const { CompressionCodecs, CompressionTypes, Kafka, logLevel } = kafkajs;
CompressionCodecs[CompressionTypes.Snappy] = snappy; // the tests' producer compresses with it

/**
 * The consumer of KafkaJS's own documentation. After an exception it tries again five times, leaves its group, and restarts itself.
 * It sends heartbeats only between two records, so the broker drops it 30 s into a hang.
 */
export async function startKafkaJS(app, handler) {
  const options = Object.fromEntries(Object.entries(app.properties).map(([name, text]) => [name, Number(text)]));
  const consumer = new Kafka({ brokers: app.broker.split(","), logLevel: logLevel.NOTHING }).consumer({ groupId: app.group, ...options });
  await consumer.connect();
  await consumer.subscribe({ topics: [app.topic], fromBeginning: true });
  await consumer.run({
    autoCommit: !app.commitsOneShort,
    async eachMessage({ topic, partition, message }) {
      await handler.handle(message.value.toString());
      if (app.commitsOneShort) await consumer.commitOffsets([{ topic, partition, offset: message.offset }]);
    },
  });
  return () => consumer.disconnect();
}
