import { expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { openRig } from "../runtime/rig.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { startMember } from "./member.ts";

const FLOW = "worker:q worker:q2";

/** Two runtimes that know of each other, on clocks that move together and only when told. */
async function openPair(name) {
  const url = await newDatabase(name);
  const a = await openRig({ database: await connectTo(url) });
  const b = await openRig({ database: await connectTo(url) });
  const pass = (ms) => Promise.all([a, b].map(({ clock }) => clock.pass(ms)));
  await pass(1000);
  await expect.poll(() => [a, b].map(({ runtime }) => runtime.cluster.peerCount)).toEqual([1, 1]);
  /** Starts so many runs, each a millisecond after the last. */
  async function start(rig, count = 1, fields = {}) {
    const ids = [];
    while (ids.length < count) {
      const launch = await rig.runtime.definitions.dialect("chain").launch({ flow: FLOW, input: {} });
      ids.push(await rig.runtime.start({ ...launch, ...fields }, "starter", ({ run }) => run.head.id));
      await pass(1);
    }
    return ids;
  }
  return { a, b, pass, start };
}

async function pollEach(rig, count) {
  const ids = [];
  while (count-- > 0) ids.push(...(await rig.poll("q")));
  return ids;
}

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("a server hands out what it has queued, however far back that is, and then the others' in order", async () => {
    const { a, b, start } = await openPair(name);
    const [ofB, ofA] = [await start(b, 6), await start(a, 3)];
    expect([await pollEach(a, 3), await pollEach(b, 2)]).toEqual([ofA, ofB.slice(0, 2)]);
    for (const { runtime } of [a, b]) expect(runtime.contention).toMatchObject({ cacheMisses: 0, lostClaims: 0 });
    expect(await pollEach(a, 2)).toEqual(ofB.slice(2, 4));
    expect(a.runtime.contention.cacheMisses).toBe(2);
    // It sees from the queue that two of its own have gone, and does not try for them.
    expect(await pollEach(b, 3)).toEqual(ofB.slice(4));
    expect(b.runtime.contention).toMatchObject({ cacheMisses: 0, lostClaims: 0 });
  });

  test("another server's task goes first if it has a higher priority, or is over half a second older", async () => {
    const { a, b, pass, start } = await openPair(name);
    const [old] = await start(b);
    await pass(400);
    const [soon] = await start(a);
    await pass(200);
    const [[late], [urgent]] = [await start(a), await start(b, 1, { priority: 1 })];
    expect(await pollEach(a, 4)).toEqual([urgent, soon, old, late]);
  });

  test("a poll that loses its own task to another server gets the next one", async () => {
    const { a, b, start } = await openPair(name);
    const [ofB, [taken]] = [await start(b, 3), await start(a)];
    await b.send(taken, { type: "claim", attempt: 1 });
    expect(await a.poll("q")).toEqual(ofB.slice(0, 1));
    expect(a.runtime.contention.lostClaims).toBe(1);
  });

  test("a poll gets past the head of the queue while another server holds that run", async () => {
    const { a, b, start } = await openPair(name);
    const [held, next] = await start(b, 2);
    const claimed = await b.store.transaction(async (transaction) => {
      await transaction.lockRuns([held]);
      return a.poll("q");
    });
    expect([claimed, await a.poll("q")]).toEqual([[next], [held]]);
  });

  test("a server does not hand out its task from the queue that another has migrated it out of", async () => {
    const url = await newDatabase(name);
    const [a, b] = await Promise.all([startMember(url), startMember(url)]);
    const work = async (queue) => (await a.request("POST", "/v1/work", { queue })).body.tasks.map(({ run }) => run);
    // It hears of the other's poll with a heartbeat.
    await b.request("POST", "/v1/work", { queue: "hello" });
    await expect.poll(() => a.get("/v1/queues"), { timeout: 30_000 }).toMatchObject([{ name: "hello" }]);
    await a.apply("f", "tasks: { one: { worker: old } }");
    const [first] = [await b.start("f"), await b.start("f"), await b.start("f")];
    const moved = await a.start("f");
    await b.apply("f", "tasks: { one: { worker: new } }");
    expect((await b.request("POST", `/v1/runs/${moved}/migrate`, {})).status).toBe(200);
    expect([await work("old"), await work("new")]).toEqual([[first], [moved]]);
    expect((await a.request("GET", "/metrics")).text).toMatch(/^baton_cache_misses_total 2$/m);
  });
});
