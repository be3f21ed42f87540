import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { unlessAborted } from "../../../src/tasks/abortable.ts";
import { MessageRefused, NotSent } from "../../../src/tasks/brokers/broker.ts";
import { Publishers, Unconfirmed } from "../../../src/tasks/brokers/publishers.ts";
import { Guard } from "../../../src/tasks/guard.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const forever = (signal) => unlessAborted(new Promise(() => {}), signal);

/** The URL "dead" never answers. Each message brings what its broker does with it. */
function openPool() {
  const connections = [];
  const pool = new Publishers(async () => ({
    async publisher(url, _guard, signal) {
      const connection = { url, sent: 0, isClosed: false, signal };
      connections.push(connection);
      if (url === "dead") await forever(signal);
      return {
        publish: async ({ answer }, stop) => answer(stop, ++connection.sent),
        close: async () => Object.assign(connection, { isClosed: true }),
      };
    },
  }));
  const publish = ({ url = "a", guard = undefined, signal = new AbortController().signal, answer = () => {} } = {}) =>
    pool.publish(url, { answer }, guard, signal).catch((error) => error);
  return { pool, publish, connections, closed: () => connections.map(({ isClosed }) => isClosed) };
}

test("one connection serves a URL, and each guarded namespace has its own", async () => {
  const { publish, connections, pool, closed } = openPool();
  const guards = [undefined, undefined, new Guard("red"), new Guard("red"), new Guard("blue")];
  await Promise.all(guards.map((guard) => publish({ guard })));
  expect(connections.map(({ sent }) => sent)).toEqual([2, 2, 1]);
  await pool.close();
  expect(closed()).toEqual([true, true, true]);
  expect(vi.getTimerCount()).toBe(0);
});

test("idle connections close after a while, and the oldest once there are many", async () => {
  const { publish, closed } = openPool();
  for (let number = 0; number < 34; number++) await publish({ url: `${number}` });
  await vi.advanceTimersByTimeAsync(29_000);
  expect(closed().lastIndexOf(true)).toBe(1);
  await publish({ url: "33" });
  await vi.advanceTimersByTimeAsync(2000);
  expect(closed().indexOf(false)).toBe(33);
});

test("a dead broker holds up only its own messages, which are known not to have been sent", async () => {
  const { publish, connections } = openPool();
  const waiting = publish({ url: "dead" });
  expect(await publish()).toBeUndefined();
  await vi.advanceTimersByTimeAsync(15_000);
  expect(await waiting).toEqual(new Error("No answer in 15 seconds of connecting"));
  expect(await waiting).not.toBeInstanceOf(Unconfirmed);
  expect(connections[0].signal.aborted).toBe(true);
});

test("a refusal keeps the connection, and a stale one is replaced once", async () => {
  const { publish, closed } = openPool();
  expect(await publish({ answer: () => Promise.reject(new MessageRefused()) })).toBeInstanceOf(MessageRefused);
  expect(await publish({ answer: (_, sent) => sent > 1 && Promise.reject(new NotSent()) })).toBeUndefined();
  expect(closed()).toEqual([true, false]);
  expect(await publish({ answer: () => Promise.reject(new NotSent()) })).toBeInstanceOf(NotSent);
  expect(closed()).toHaveLength(3);
});

test("a message with no answer is not sent again, and others on its connection are still confirmed", async () => {
  const { publish, connections, closed } = openPool();
  const lost = publish({ answer: forever });
  await vi.advanceTimersByTimeAsync(20_000);
  const slow = publish({ answer: () => new Promise((resolve) => setTimeout(resolve, 15_000)) });
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await lost).toBeInstanceOf(Unconfirmed);
  expect(closed()).toEqual([false]);
  await vi.advanceTimersByTimeAsync(5000);
  expect([await slow, connections[0].sent, closed()]).toEqual([undefined, 2, [true]]);
});

test("one caller's cancel does not end the connecting that another waits for", async () => {
  const [{ publish, connections }, stop] = [openPool(), new AbortController()];
  const [canceled] = [publish({ url: "dead", signal: stop.signal }), publish({ url: "dead" })];
  await vi.advanceTimersByTimeAsync(1);
  stop.abort();
  expect(await canceled).toBe(stop.signal.reason);
  expect(connections.map(({ signal }) => signal.aborted)).toEqual([false]);
});
