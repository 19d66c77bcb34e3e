import { connect } from "amqplib";

/**
 * The consumer of amqplib's own documentation: no prefetch, and every message handled at once. Heartbeats go on during a hang.
 * An exception is only logged, which leaves the message unacknowledged.
 */
export async function startAmqplib(app, handler) {
  const connection = await connect(`amqp://guest:guest@${app.broker}/${encodeURIComponent(app.vhost)}`);
  connection.on("error", console.error);
  const channel = await connection.createChannel();
  channel.on("error", console.error);
  await channel.consume(app.queue, async (message) => {
    try {
      await handler.handle(message.content.toString());
      channel.ack(message);
    } catch (error) {
      console.error(String(error));
    }
  });
  return () => connection.close().catch(console.error);
}
