import { beforeEach, describe, expect, test } from "vitest";
import { channelOf } from "../../../src/store/families.ts";
import { fullName } from "../../../src/store/full-names.ts";
import { attempt, created, HARD_NAMES, head, idOf, logEntry, queued } from "../records.ts";

const ALL = { is: "all", of: [] };
/** Each has the run with its number. One name begins like another. */
const NUMBERS = { default: 1, red: 2, "red-2": 3 };
const NAMESPACES = Object.keys(NUMBERS);

export function describeNamespaces(subject) {
  const view = (namespace) => subject.store.in(namespace);

  /** Every namespace uses the same names. */
  async function fill(namespace, number) {
    const attempts = [
      queued(1, "q"),
      attempt(2, { lock: { name: "l", stage: "wanted" } }),
      attempt(3, { status: "queued", executor: "@db command" }),
      attempt(4, { status: "running", queue: `busy ${namespace}`, wakeAt: 9000 }),
    ];
    const call = { id: `${idOf(number)} 1`, to: idOf(number + 10), namespace, body: { type: "pause" } };
    const rest = { logs: [logEntry("hello")], journal: [{ type: "start", at: 1 }], messages: [call] };
    await subject.write(created(head(number, { namespace, lock: { name: "l", stage: "held" } }), attempts, rest));
    await view(namespace).transaction(async (transaction) => {
      await transaction.writeLimits(new Map([["once", namespace]]));
      await transaction.audit.write([{ by: namespace, action: "flow.save", target: "f" }], 1);
      const row = { id: `t${number}`, namespace, dialect: "d", owner: "f", kind: "file", wakeAt: 5, recorded: 1 };
      await transaction.triggers.write([{ row, firings: [{ at: 1, outcome: "started" }], mark: ["/a", "1"] }]);
    });
  }

  /** All that a view lists without being given an id. */
  async function listed(store) {
    const { search, lines, triggers } = store;
    return {
      runs: (await store.listRuns({ flow: "f", limit: 9 })).map(({ id }) => id),
      byPrefix: await store.findRunIds("0", 9),
      found: (await search.runs(ALL)).hits,
      newest: (await search.newestRuns(ALL, 9)).map(({ id }) => id),
      ofAttempts: (await search.runsOfAttempts(ALL)).hits,
      holders: (await lines.holders(["l"])).map(({ run }) => run),
      counts: [...(await search.countRuns(ALL, ["running"])).values()],
      sizes: [...(await search.queueSizes(ALL))],
      queues: [...(await lines.queues())].map(([name, { depth }]) => [name, depth]),
      atWork: [...(await lines.queuesAtWork())],
      agents: await store.agents.readyQueues(),
      locks: (await lines.locks(9)).map(({ name, held, waiting }) => [name, held, waiting]),
      limit: (await store.readLimits(["once"])).get("once"),
      audit: (await store.audit.read({ limit: 9 })).map(({ by }) => by),
      triggers: [await triggers.list({}), await triggers.list({ owner: "f" }), await triggers.earliest(9)].map((rows) =>
        rows.map(({ id }) => id),
      ),
      marks: (await triggers.marksAfter()).map(({ trigger }) => trigger),
      messages: (await store.undeliveredMessages()).map(({ to }) => to),
    };
  }

  function own(namespace) {
    const number = NUMBERS[namespace];
    const [ids, triggers] = [[idOf(number)], [`t${number}`]];
    return {
      ...{ runs: ids, byPrefix: ids, found: ids, newest: ids, ofAttempts: ids, holders: ids, counts: [1] },
      ...{ sizes: [["q", 1]], queues: [["q", 1]], atWork: [`busy ${namespace}`], agents: ["@db command"] },
      ...{ locks: [["l", 1, 1]], limit: namespace, audit: [namespace], messages: [idOf(number + 10)] },
      ...{ triggers: [triggers, triggers, triggers], marks: triggers },
    };
  }

  /** All that a view tells of a run and a trigger. */
  async function byId(store, number) {
    const [run, trigger, pages] = [idOf(number), `t${number}`, []];
    for await (const page of store.readRunPages(run, 1000)) pages.push(page);
    return [
      pages,
      await store.readRun(run),
      await store.runStamps([run]),
      await store.runVersions([run]),
      await store.runProgress(run),
      await store.flowOf(run),
      await store.listRuns({ ids: [run], limit: 1 }),
      await store.readJournal(run),
      await store.readLogs({ run, after: 0 }),
      await store.readLogsBefore({ run }, 9, 1),
      await store.logBytes({ run, attempt: 1 }),
      await store.triggers.list({ id: trigger }),
      await store.triggers.firings([trigger], 9),
      await store.triggers.mark(trigger, "/a"),
    ];
  }

  describe("namespaces", () => {
    beforeEach(async () => {
      for (const [namespace, number] of Object.entries(NUMBERS)) await fill(namespace, number);
    });

    test("each lists only its own, and finds another's id no more than one that never was", async () => {
      const nothing = await byId(subject.store, 99);
      for (const [namespace, number] of Object.entries(NUMBERS)) {
        expect(await listed(view(namespace))).toEqual(own(namespace));
        for (const [at, told] of (await byId(view(namespace), number)).entries()) expect(told).not.toEqual(nothing[at]);
        expect(await byId(view(namespace), (number % 3) + 1)).toEqual(nothing);
      }
    });

    test("the server finds each one's queues, locks and timers by their full names", async () => {
      const { store } = subject;
      const everywhere = (name) => NAMESPACES.map((namespace) => fullName(namespace, name)).sort();
      expect((await store.wantedLocks()).sort()).toEqual(everywhere("l"));
      expect((await store.agents.readyQueues()).sort()).toEqual(everywhere("@db command"));
      expect(await store.readyQueues([fullName("red", "q"), fullName("blue", "q")])).toEqual([fullName("red", "q")]);
      const firsts = await store.transaction(async (transaction) => [
        ...(await transaction.peekQueue(fullName("red", "q"), "open", 9)),
        ...(await transaction.peekTurns(fullName("red", "@db command"), "", 9)),
        ...(await transaction.peekLock(fullName("red", "l"), 9)),
      ]);
      expect(firsts.map(({ run }) => run)).toEqual([idOf(2), idOf(2), idOf(2)]);
      const timers = async (filter) => (await store.nextTimers(9, filter)).map(({ run }) => run).sort();
      const [{ flow }] = await store.nextTimers(9, { namespace: "red" });
      expect(await timers({ flow })).toEqual([idOf(2)]);
      expect(await timers({ exceptFlows: [flow], exceptNamespaces: ["default"] })).toEqual([idOf(3)]);
    });

    test("no name, however long or odd, is the key of another namespace's", async () => {
      const names = [...HARD_NAMES, "n".repeat(190), '"red"ref', '@"red"ref', fullName("red", "ref")];
      const write = (namespace) => (transaction) =>
        transaction.writeLimits(new Map(names.map((name, at) => [fullName(namespace, name), [namespace, at]])));
      for (const namespace of NAMESPACES) await subject.store.transaction(write(namespace));
      for (const namespace of NAMESPACES)
        expect([...(await view(namespace).readLimits(names)).values()]).toEqual(names.map((_, at) => [namespace, at]));
    });

    test("one is deleted in steps, after which a new one of its name finds nothing and the others have all", async () => {
      const logs = Array.from({ length: 2100 }, () => logEntry("line"));
      await subject.write(created(head(4, { namespace: "red", status: "succeeded" }), [], { logs }));
      expect(await view("red").hasRunsGoing()).toBe(true);
      while (await subject.store.transaction(({ purge }) => purge.namespace("red", 1)));
      expect(await view("red").hasRunsGoing()).toBe(false);
      expect(await listed(view("red"))).toEqual(await listed(view("blue")));
      for (const number of [2, 4]) expect(await byId(subject.store, number)).toEqual(await byId(subject.store, 99));
      for (const namespace of ["default", "red-2"]) expect(await listed(view(namespace))).toEqual(own(namespace));
      const call = { id: "m", to: idOf(5), namespace: "red", channel: channelOf(idOf(4), "starts"), body: {} };
      await subject.store.transaction((transaction) => transaction.putMessage(call));
      expect([await view("red").hasRunsGoing(), await view("blue").hasRunsGoing()]).toEqual([true, false]);
    });
  });
}
