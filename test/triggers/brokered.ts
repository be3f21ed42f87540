import { once } from "node:events";
import { expect, onTestFinished, vi } from "vitest";
import { brokerFor } from "../../src/tasks/brokers/table.ts";
import { openRig } from "./rig.ts";

export const MESSAGE = 'message: { url: "amqp://broker.test", topic: orders }';
export const ECHO = 'tasks: { a: { set: { a: 1 } } }\noutputs: { got: "${{ trigger.message }}" }';

/** One topic in memory, in place of the AMQP client, so that a test decides what is delivered and sees what is acknowledged. */
export function fakeBroker() {
  const arrivals = new EventTarget();
  const broker = {
    log: [],
    /** By group, how many are acknowledged. */
    offsets: new Map(),
    subscriptions: [],
    refusal: undefined,
    givesBookmarks: false,
    get acknowledged() {
      return broker.offsets.get(broker.subscriptions.at(-1)?.group) ?? 0;
    },
    send(body, { id = `m${broker.log.length + 1}`, ...more } = {}) {
      const bytes = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
      broker.log.push({ id: id ?? undefined, headers: {}, body: bytes, ...more });
      arrivals.dispatchEvent(new Event("message"));
    },
    async consumer(subscription) {
      if (broker.refusal) throw new Error(broker.refusal);
      broker.subscriptions.push(subscription);
      const offset = () => broker.offsets.get(subscription.group) ?? 0;
      let read = offset();
      return {
        get bookmark() {
          return broker.givesBookmarks ? { offset: offset() } : undefined;
        },
        async next(most, signal) {
          if (read === broker.log.length) await once(arrivals, "message", { signal });
          const page = broker.log.slice(read, read + most);
          read += page.length;
          return page;
        },
        async acknowledge(messages) {
          expect(messages.every((each, at) => each === broker.log[offset() + at])).toBe(true);
          broker.offsets.set(subscription.group, offset() + messages.length);
        },
        async close() {},
      };
    },
  };
  const loading = vi.spyOn(brokerFor("amqp://"), "load").mockResolvedValue(broker);
  onTestFinished(() => loading.mockRestore());
  return broker;
}

/** A rig whose flow `f` has the trigger `t`. */
export async function openBrokered(options = {}, broker = fakeBroker()) {
  const rig = await openRig(options);
  const poll = (read) => expect.poll(() => rig.clock.pass(250).then(read), { interval: 2 });
  return {
    ...rig,
    broker,
    poll,
    /** Resolves once all that was sent is acknowledged. */
    drained: () => poll(() => broker.acknowledged).toBe(broker.log.length),
    outcomes: async (path = "f/t") => (await rig.record(path)).map(({ outcome }) => outcome),
    /** Oldest first, each with its input and output. */
    wholeRuns: async () => Promise.all((await rig.runs("f")).map(({ id }) => rig.get(`/v1/runs/${id}`))),
  };
}
