import { setTimeout as sleep } from "node:timers/promises";

/** An application's own code: it takes an order, and calls a dependency that a test can slow down, hang or break. */
export class Handler {
  /** It has the fields of lab.Behaviour. Work is in nanoseconds. */
  behaviour;

  constructor(id) {
    this.id = id;
  }

  async handle(text) {
    if (this.behaviour.work > 0) await sleep(this.behaviour.work / 1e6);
    const order = JSON.parse(text);
    if (!Number.isInteger(order.amount)) throw new TypeError("the amount is not a number");
    while (this.behaviour.hang) await sleep(200);
    if (this.behaviour.fail) throw new Error("the payment service did not answer");
    this.report("handled", order.id);
  }

  report(event, detail = "") {
    console.log(`lab-event ${this.id} ${event} ${detail}`);
  }
}
