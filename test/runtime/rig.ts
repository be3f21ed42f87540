import { expect, onTestFinished } from "vitest";
import { callKind } from "../../src/engine/kinds/call.ts";
import { eachKind } from "../../src/engine/kinds/containers.ts";
import { executorKind, workerKind } from "../../src/engine/kinds/queued.ts";
import { timerKind } from "../../src/engine/kinds/wait.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { BUDGETS } from "../../src/runtime/budgets.ts";
import { Refusal } from "../../src/runtime/refusal.ts";
import { assemble } from "../../src/service/assemble.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { openStore } from "../../src/store/store.ts";
import { SteppedClock } from "./stepped-clock.ts";

export const OUTAGE = new StoreUnavailable("The disk is full");

/** For the rest of the test. Call it before a runtime is started. */
export function setBudgets(budgets) {
  const before = { ...BUDGETS };
  Object.assign(BUDGETS, budgets);
  onTestFinished(() => void Object.assign(BUDGETS, before));
}

const KINDS = {
  worker: (queue) => workerKind(() => ({ queue, input: {} })),
  execute: (name) => executorKind(name, () => ({})),
  /** Queues so many attempts for the executor `job` at once. */
  many: (count) =>
    eachKind({
      items: () => Array(Number(count)).fill(0),
      parallel: Number(count),
      tolerated: () => 0,
      first: { name: "execute:job", kind: KINDS.execute("job"), edges: [] },
    }),
  delay: (ms) => timerKind((turn) => turn.nowMs + Number(ms)),
  call: (flow) => callKind(() => ({ dialect: "chain", flow, input: {} }), true),
  start: (flow) => callKind(() => ({ dialect: "chain", flow, input: {} }), false),
};

/** A flow here is a chain that is named by its own text, such as `worker:a delay:500 call:worker:b`. */
function chainDialect(needs, unreadable) {
  return {
    name: "chain",
    async compile(text) {
      if (text === unreadable) throw new Error("It no longer compiles");
      const nodes = text.split(" ").map((name) => {
        const [, kind, setting] = /(\w+):(.*)/.exec(name);
        return { name, kind: KINDS[kind](setting), edges: [] };
      });
      for (const [index, to] of nodes.slice(1).entries()) nodes[index].edges.push({ on: "succeeded", to });
      return {
        limits: needs.limits,
        edgesFrom: () => [{ on: "succeeded", to: nodes[0] }],
        nodeOf: ({ task }) =>
          nodes.find(({ name }) => name === task) ?? { name: task, kind: KINDS.execute("job"), edges: [] },
        conclude: (_, outcome) => outcome,
      };
    },
    async launch({ flow, input }) {
      if (flow === "unknown") throw new Refusal("missing", "There is no such flow");
      const definition = await needs.definitions.add(flow);
      return { dialect: "chain", definition, flow, flowVersion: 1, trigger: "t", input };
    },
  };
}

/** An executor whose attempts end when the test says so, or when they are aborted. */
export function heldExecutor(settings = {}) {
  const calls = [];
  const run = (_input, signal, context) =>
    new Promise((finish) => {
      calls.push({ finish, signal, ...context });
      signal.addEventListener("abort", () => settings.ignoresAbort || finish({ status: "canceled" }));
    });
  return { slots: 8, repeatable: false, calls, run, ...settings };
}

/**
 * A runtime on a real store that outlives it. `rig.beforeCommit(changes)` sees each transaction that writes runs
 * just before it commits, and can hold it up or fail it. What is left in `rig.errors` fails the test.
 */
export async function openRig({ executors = {}, limits = {}, database = openSqlite(":memory:") } = {}) {
  const store = await openStore(database);
  const clock = new SteppedClock();

  function transaction(work) {
    return store.transaction(async (real) => {
      const spy = Object.create(real);
      let written: unknown;
      spy.writeRuns = (changes, nowMs) => {
        if (changes.length > 0) written = changes;
        return real.writeRuns(changes, nowMs);
      };
      const result = await work(spy);
      if (written) await rig.beforeCommit?.(written);
      if (written) rig.commits.push(written);
      return result;
    });
  }

  /** A crashed runtime can no longer reach the store, and its timers never fire. */
  async function boot() {
    const life = { isOver: false };
    const never = new Promise(() => {});
    const reachable = Object.assign(Object.create(store), {
      transaction: (work) => (life.isOver ? never : transaction(work)),
      close: async () => {},
    });
    const needs = assemble({
      store: reachable,
      limits: { ...DEFAULT_LIMITS, ...limits },
      executors,
      clock: {
        now: () => clock.now(),
        soon: (work) => clock.soon(work),
        after: (ms, work) => clock.after(ms, () => life.isOver || work()),
      },
      onError: (error) => rig.errors.push(error),
    });
    needs.install((each) => each.definitions.register(chainDialect(each, rig.unreadable)));
    rig.needs = needs;
    await needs.open();
    await clock.rest();
    return Object.assign(needs.runs, { crash: () => Object.assign(life, { isOver: true }) });
  }

  const rig = {
    store,
    clock,
    /** Starts another runtime on the same store. */
    boot,
    runtime: undefined,
    /** Of the runtime that was started last. */
    needs: undefined,
    beforeCommit: undefined,
    /** A flow that the runtimes started from now on cannot compile. */
    unreadable: undefined,
    commits: [],
    errors: [],
    async restart(downMs = 0) {
      rig.runtime.crash();
      rig.beforeCommit = undefined;
      await clock.pass(downMs);
      rig.runtime = await boot();
    },
    async start(flow, input = {}) {
      const launch = await rig.runtime.definitions.dialect("chain").launch({ flow, input });
      return rig.runtime.start(launch, "starter", ({ run }) => run.head.id);
    },
    send: (id, event, by = undefined) => rig.runtime.send(id, { event, by }),
    complete: (id, attempt, output = {}) =>
      rig.send(id, { type: "report", attempt, outcome: { status: "succeeded", output } }),
    /** Gives the ids of the runs whose attempts were claimed. */
    poll: (queue, request = {}) =>
      rig.runtime.poll({ queue, lanes: ["open"], count: 1, waitMs: 0, view: ({ run }) => run.head.id, ...request }),
    read: (id) => rig.runtime.readRun(id, ({ run }) => ({ ...run.head, attempts: run.allAttempts() })),
    /** The run's status, then those of its attempts, once all is at rest. */
    async outline(id) {
      await clock.rest();
      const { status, attempts } = await rig.read(id);
      return `${status}: ${attempts.map((attempt) => attempt.status).join(" ")}`;
    },
    journal: async (id) => (await store.readJournal(id)).map(({ type }) => type),
    /** Fails the commits that `test` picks, until `beforeCommit` is cleared. */
    failCommits(error, test = (_changes) => true) {
      rig.beforeCommit = (changes) => (test(changes) ? Promise.reject(error) : undefined);
    },
  };
  rig.runtime = await boot();
  onTestFinished(async () => {
    rig.runtime.crash();
    await store.close();
    expect(rig.errors).toEqual([]);
  });
  return rig;
}
