import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { loadSandbox } from "../../src/expressions/sandbox.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { fireAgain } from "../../src/triggers/events/missed.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { fakeBroker } from "./brokered.ts";
import { join, save } from "./cluster.ts";

const FLOW = `
triggers: { new_order: { message: { url: "amqp://broker.test", topic: orders, max_running: 3 } } }
tasks: { wait: { worker: nobody } }`;

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  test("two servers show one problem, keep one count of runs, and know each other's messages", async () => {
    await loadSandbox(DEFAULT_LIMITS);
    const [url, broker] = [await newDatabase(name), fakeBroker()];
    const servers = [await join(url, systemClock), await join(url, systemClock)];
    const [{ store }] = servers;
    const row = async () => (await store.triggers.list({ owner: "f" }))[0];
    const problems = async () => {
      const stored = await row();
      return servers.map(({ scheduler }) => scheduler.sources.problemOf(stored));
    };
    broker.refusal = "It is down";
    await save(servers[0], FLOW);
    await expect.poll(problems).toEqual(["It is down", "It is down"]);
    broker.refusal = undefined;
    await expect.poll(problems).toEqual([undefined, undefined]);
    expect(servers.flatMap(({ errors }) => errors.splice(0))).toHaveLength(1);

    broker.send(Buffer.from([0xff]), { key: "k" });
    for (const n of [1, 1, 2, 3, 4, 5, 6]) broker.send(n, { id: `id ${n}`, key: "k" });
    await expect.poll(() => broker.acknowledged).toBe(5);
    const going = () => store.triggers.goingRuns("f", ["new_order"], 10);
    // Only one of the two reads, so one of these ends is another server's.
    for (const [at, { scheduler }] of servers.entries()) {
      const runs = await going();
      expect(runs).toHaveLength(3);
      await scheduler.needs.runs.send(runs[0], { event: { type: "cancel", reason: "test" } });
      await expect.poll(() => broker.acknowledged).toBe(6 + at);
    }
    const { id } = await row();
    expect(await store.triggers.events.missedAfter(id, 0, 10)).toMatchObject([{ info: { unread: { bytes: 1 } } }]);
    expect(await store.triggers.events.hasLasting(id)).toBe(true);

    // Each try fails again, and is kept under the next entry.
    for (let round = 0; round < 5; round++) {
      const [{ n }] = await store.triggers.events.missedAfter(id, 0, 10);
      const audit = { by: "test", action: "trigger.fire", target: "f.new_order" };
      const firings = await Promise.all(servers.map(({ scheduler }) => fireAgain(scheduler.needs, id, n, audit)));
      expect([firings.filter(Boolean).length, await store.triggers.events.countMissed(id)]).toEqual([1, 1]);
    }
  });
});
