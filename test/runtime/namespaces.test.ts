import { describe, expect, test } from "vitest";
import { emptyNamespace } from "../../src/service/namespaces/empty.ts";
import { channelOf } from "../../src/store/families.ts";
import { idOf } from "../store/records.ts";
import { heldExecutor, OUTAGE, openRig } from "./rig.ts";

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));
const CANCEL = { type: "cancel", force: true };

async function open(options = {}) {
  const rig = await openRig(options);
  function team(namespace) {
    const needs = () => rig.needs.in(namespace);
    const launch = (flow) => needs().definitions.dialect("chain").launch({ flow, input: {} });
    return {
      needs,
      runs: () => needs().runs,
      start: async (flow, more = {}) =>
        needs().runs.start({ ...(await launch(flow)), ...more }, "starter", ({ run }) => run.head.id),
      status: (id) => needs().runs.readRun(id, ({ run }) => run.head.status),
      poll: (queue, request = {}) =>
        needs().runs.poll({ queue, lanes: ["open"], count: 9, waitMs: 0, view: ({ run }) => run.head.id, ...request }),
    };
  }
  /** The namespace of each run that was written, in order. */
  const written = () => rig.commits.flat().map(({ head }) => head.after.namespace);
  return { rig, written, home: team("default"), red: team("red"), blue: team("blue") };
}

test("another namespace's run cannot be read, awaited or changed", async () => {
  const { rig, home, red, blue } = await open();
  const id = await red.start("call:worker:q");
  await rig.clock.rest();
  for (const runs of [home.runs(), blue.runs()]) {
    const [never, change] = [() => expect.unreachable(), { event: CANCEL, by: "stranger" }];
    expect(await runs.readRun(id, never, never)).toBeUndefined();
    expect(await runs.send(id, change, undefined, { toAbandon: true })).toBeUndefined();
    expect(await runs.sendAll([id], undefined, (held) => held.apply(id, change) ?? held.get(id))).toEqual([undefined]);
    await Promise.all([runs.until(id, never), runs.untilProgress(id, never)]);
    expect(await runs.leftGoing(id)).toEqual([]);
  }
  expect([await red.status(id), (await red.runs().leftGoing(id)).length]).toEqual(["running", 1]);
});

test("a called run is its caller's namespace's from before it starts, also after a crash", async () => {
  const { rig, red, blue } = await open();
  rig.failCommits(OUTAGE, (changes) => changes.some(({ head }) => head.after.parent));
  await red.start("call:worker:q");
  await rig.clock.rest();
  const [{ to: child }] = await rig.store.undeliveredMessages();
  expect(rig.errors.splice(0)).toEqual([OUTAGE]);
  await rig.restart();
  expect([await blue.status(child), await blue.poll("q"), await red.poll("q")]).toEqual([undefined, [], [child]]);
});

test("queues, receipts, locks and start keys of one name are each namespace's own", async () => {
  const { rig, home, red, blue } = await open();
  const teams = [home, red, blue];
  const shared = { lock: { name: "l", slots: 1, stage: "wanted" }, once: { key: "k", again: "refuse" } };
  const polls = teams.map((team) => team.poll("q", { waitMs: 1000, receipt: "r" }));
  const ids = await Promise.all(teams.map((team) => team.start("worker:q", shared)));
  expect(await Promise.all(polls)).toEqual(ids.map((id) => [id]));
  await expect(red.start("worker:q", shared)).rejects.toThrow("already has the key");
  const second = await red.start("worker:q", { lock: shared.lock });
  await rig.restart();
  expect(await red.poll("q")).toEqual([]);
  await red.runs().send(ids[1], { event: CANCEL });
  await rig.clock.rest();
  expect(await red.poll("q")).toEqual([second]);
});

test("a message does not reach another namespace's run, and one that awaits it hears that there is none", async () => {
  const { rig, red, blue } = await open();
  const [target, waiter] = [await red.start("worker:q"), await blue.start("call:worker:q")];
  await rig.clock.rest();
  const child = await blue.runs().readRun(waiter, ({ run }) => run.attempt(1).child);
  const cancel = {
    id: `${idOf(1)} 1`,
    to: target,
    namespace: "blue",
    channel: channelOf("f", "cancels"),
    body: CANCEL,
  };
  await rig.store.transaction((transaction) => transaction.putMessage(cancel));
  await rig.restart();
  await blue.runs().send(waiter, { event: { type: "childFound", attempt: 1, child, existing: target } });
  await rig.clock.rest();
  const error = await blue.runs().readRun(waiter, ({ run }) => run.attempt(1).error);
  expect(error).toBe(`The run ${target} has been removed, or never started`);
  expect([await rig.journal(target), await rig.store.undeliveredMessages()]).toEqual([["start"], []]);
});

test("an emptied namespace has no runs, entries or pollers, and another keeps its own", async () => {
  const { red, blue } = await open();
  for (const { needs, start, runs } of [red, blue]) {
    await start("worker:q");
    await needs().catalog.edit((editor) => times(120, (n) => editor.set("thing", `t${n}`, {})));
    runs().pollers.record({ queue: "q", parts: {}, hasKey: true, at: 1 });
  }
  const ids = (await red.needs().store.listRuns({ limit: 9 })).map(({ id }) => id);
  await emptyNamespace(red.needs());
  expect(await red.needs().store.removals.among(ids), "whose folders hosts delete").toEqual(ids);
  const left = async ({ store, catalog, runs }) =>
    [await store.listRuns({ limit: 9 }), catalog.names("thing"), runs.pollers.all(true)].map(({ length }) => length);
  expect([await left(red.needs()), await left(blue.needs())]).toEqual([
    [0, 0, 0],
    [1, 120, 1],
  ]);
});

describe("a namespace with many flows does not starve one with a single flow", () => {
  test("of slots", async () => {
    const job = heldExecutor({ slots: 1 });
    const { rig, red, blue } = await open({ executors: { job } });
    await times(20, (n) => red.start("many:5", { flow: `f${n}` }));
    const id = await blue.start("many:5");
    for (let at = 0; at < 6; at++) {
      job.calls[at].finish({ status: "succeeded" });
      await rig.clock.pass(1);
    }
    expect(job.calls.map(({ runId }) => Number(runId === id)).join("")).toBe("0101010");
  });

  test("of slots that long tasks would keep", async () => {
    const job = heldExecutor({ slots: 10 });
    const { rig, home, red, blue } = await open({ executors: { job } });
    await home.needs().catalog.edit((editor) => editor.set("namespace", "red", {}));
    const begunAfter = async (work) => {
      await work;
      await rig.clock.pass(1);
      return job.calls.length;
    };
    expect(await begunAfter(red.start("many:30"))).toBe(8);
    expect(await begunAfter(job.calls[0].finish({ status: "succeeded" }))).toBe(9);
    const id = await blue.start("many:5");
    expect(await begunAfter()).toBe(11);
    expect(job.calls.slice(9).map(({ runId }) => runId)).toEqual([id, id]);
  });

  test("of commits or timers", async () => {
    const { rig, written, red, blue } = await open();
    // The first starts store the definitions, so that the others arrive together.
    await Promise.all([red.start("delay:10"), blue.start("delay:20")]);
    await rig.clock.pass(20);
    rig.commits.length = 0;
    await Promise.all([times(1500, (n) => red.start("delay:10", { flow: `f${n}` })), blue.start("delay:20")]);
    expect(written().indexOf("blue")).toBeLessThan(2);
    rig.commits.length = 0;
    await rig.restart(1000);
    expect(written()).toHaveLength(1501);
    expect(written().indexOf("blue")).toBeLessThan(1000);
  });

  test("of room for its polls", async () => {
    const { rig, red, blue } = await open();
    const waitMs = Number.POSITIVE_INFINITY;
    const own = times(50, () => blue.poll("q", { waitMs, count: 1 }));
    for (let n = 0; n < 9950; n++) void red.poll(`q${n}`, { waitMs });
    await expect(red.poll("another", { waitMs })).rejects.toThrow("Too many polls");
    const last = blue.poll("q", { waitMs, count: 1 });
    await times(51, () => blue.start("worker:q"));
    await rig.clock.rest();
    expect([await own, await last].flat(2)).toHaveLength(51);
  });
});
