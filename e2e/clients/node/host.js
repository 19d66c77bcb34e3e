// Runs the Node applications. It speaks the protocol of host/Host.java, and ends when its input closes.
import { createInterface } from "node:readline";
import { startAmqplib } from "./amqplib.js";
import { Handler } from "./handler.js";
import { startKafkaJS } from "./kafkajs.js";

/** Each starts an application, and returns the function that stops it. */
const frameworks = { amqplib: startAmqplib, kafkajs: startKafkaJS };

const handlers = new Map();
const stops = new Map();

async function obey({ action, id, app, behaviour }) {
  const handler = handlers.get(id) ?? new Handler(id);
  handlers.set(id, handler);
  handler.behaviour = behaviour;
  try {
    if (action === "start") stops.set(id, await frameworks[app.framework](app, handler));
    if (action === "stop") await stops.get(id)();
    handler.report("done");
  } catch (error) {
    handler.report("failed", String(error).replaceAll("\n", " "));
  }
}

createInterface({ input: process.stdin })
  .on("line", (line) => obey(JSON.parse(line)))
  .on("close", () => process.exit());
