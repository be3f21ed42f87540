import { setTimeout as sleep } from "node:timers/promises";
import { Publishers, Unconfirmed } from "../../dist/tasks/brokers/publishers.js";

const KEYS = 16;
const STUCK_MS = 120_000;
const PAUSE_MS = 50;
const COUNT_MS = 250;

/** Publishes numbered messages to one broker, each key's one after another, and follows how many runs they have started. */
export class Traffic {
  confirmed = new Set();
  /** Those without an id whose fate is unknown. They are not sent again, and may start one run or none. */
  doubtful = new Set();
  resent = 0;
  started = 0;
  #allowed = 0;
  #begun = 0;
  #maxBacklog;
  #isOver = false;
  #publishers = new Publishers();
  #running;

  constructor(flow, place, { givesIds, maxBacklog }, client) {
    this.#maxBacklog = maxBacklog;
    this.flow = flow;
    const keys = Array.from({ length: KEYS }, (_, key) => this.#keepPublishing(place, `k${key}`, givesIds && key % 2));
    this.#running = Promise.all([...keys, this.#keepCounting(client)]);
  }

  allow(count) {
    this.#allowed = count;
  }

  /** Also returns when no run has started for a long time, and leaves it to the audit to say what is missing. */
  async until(condition) {
    let [seen, seenMs] = [this.started, Date.now()];
    while (!this.#isOver && !(await condition())) {
      // Runs beyond the number of messages are repeats, which could go on for ever.
      const started = Math.min(this.started, this.#begun);
      if (started > seen) [seen, seenMs] = [started, Date.now()];
      this.#isOver = Date.now() - seenMs > STUCK_MS;
      await sleep(PAUSE_MS);
    }
  }

  /** Returns as soon as so many are confirmed, or all that are allowed. */
  async confirming(count) {
    const endMs = Date.now() + STUCK_MS;
    while (this.confirmed.size < Math.min(count, this.#allowed) && Date.now() < endMs) await sleep(1);
  }

  async stop() {
    this.#isOver = true;
    await this.#running;
    await this.#publishers.close();
  }

  /** An `anonymous` message is as another program's, which Baton knows only by the broker's id. */
  async #keepPublishing({ url, topic }, key, isAnonymous) {
    while (!this.#isOver) {
      if (this.#begun - this.doubtful.size >= Math.min(this.#allowed, this.started + this.#maxBacklog)) {
        await sleep(PAUSE_MS);
        continue;
      }
      const number = this.#begun++;
      const body = Buffer.from(JSON.stringify({ number }));
      await this.#publish(url, { topic, key, id: isAnonymous ? "" : `m${number}`, headers: {}, body }, number);
    }
  }

  async #publish(url, message, number) {
    while (!this.#isOver) {
      try {
        await this.#publishers.publish(url, message, undefined, new AbortController().signal);
        return void this.confirmed.add(number);
      } catch (error) {
        this.lastError = error.message;
        if (error instanceof Unconfirmed && !message.id) return void this.doubtful.add(number);
        if (error instanceof Unconfirmed) this.resent++;
        await sleep(10 * PAUSE_MS);
      }
    }
  }

  async #keepCounting(client) {
    while (!this.#isOver) {
      this.started = (await client.json("GET", `/runs/count?flow=${this.flow}`)).total;
      await sleep(COUNT_MS);
    }
  }
}
