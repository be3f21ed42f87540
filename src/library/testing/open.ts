import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { hasEnded, type Outcome } from "../../engine/run.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { DEFAULT_LIMITS, type Limits } from "../../expressions/limits.ts";
import { DEFAULT_START_MS } from "../../flow/testing/cases.ts";
import { APPROVER } from "../../flow/testing/mocks.ts";
import { dialectExecutors } from "../../server/dialects.ts";
import type { Executor } from "../../tasks/executor.ts";
import { scriptExecutor } from "../../tasks/script/script.ts";
import type { TestBaton } from "../baton.ts";
import { batonOver } from "../client.ts";
import { embeddedTransport } from "../embedded.ts";
import { BatonError } from "../errors.ts";
import { rethrow } from "../refusals.ts";
import type { Transport } from "../transport.ts";
import type { Run, TestOptions, WorkFunction, WorkOptions } from "../types.ts";
import { AGENTS, enrol, fire } from "./made-up.ts";
import { MockExecutor } from "./mock-executor.ts";
import { isStuck } from "./stuck.ts";
import { Timekeeper } from "./timekeeper.ts";
import { VirtualClock } from "./virtual-clock.ts";

const OPTIONS = z.strictObject({
  start: z.coerce.date("Expected a Date or a time").min(0).default(new Date(DEFAULT_START_MS)),
  agents: AGENTS,
  // `open` checks these.
  limits: z.custom<TestOptions["limits"]>().optional(),
  log: z.custom<TestOptions["log"]>().optional(),
});

/** A whole server in memory, on a clock that only `wait` and `advance` move. */
export async function openOnVirtualClock(options: TestOptions): Promise<TestBaton> {
  const { data: read, error } = OPTIONS.safeParse(options);
  if (error) throw new BatonError("invalid", `The options of openTest are not valid.\n${z.prettifyError(error)}`);
  const { start, agents, limits, log } = read;
  const clock = new VirtualClock(start.getTime());
  const executors = computingExecutors({ ...DEFAULT_LIMITS, ...limits }, clock, (work) => keeper.standStill(work));
  let ids = 0;
  // Runs that start at one time then have ids in order, and the same ones in each test.
  const uuid = (): string => `00000000-0000-7000-8000-${(++ids).toString(16).padStart(12, "0")}`;
  const data = await mkdtemp(join(tmpdir(), "baton-test-"));
  const removeData = (): Promise<void> => rm(data, { recursive: true, force: true });
  const standIns = { clock, uuid, executors };
  const embedded = await embeddedTransport({ db: ":memory:", data, limits, log }, standIns).catch((error: unknown) =>
    removeData().then(() => Promise.reject(error)),
  );
  const { needs } = embedded;
  const keeper: Timekeeper = new Timekeeper(clock, needs.server);
  const mocks = new MockExecutor(needs, keeper);
  await enrol(needs, agents);

  const ask: Transport["ask"] = (at, request, signal) => {
    const { waitMs, results } = request as { waitMs?: number; results?: unknown[] };
    // Whoever started a run may be barred from approving it.
    const send = /:id\/(approve|reject)$/.test(at) ? embedded.askAs(APPROVER) : embedded.ask;
    // A call that waits for news must not keep the clock still, so results go without a wait.
    if (waitMs && !results?.length) return send(at, request, signal);
    return keeper.standStill(() => send(at, waitMs ? { ...request, waitMs: 0 } : request, signal));
  };
  const baton = batonOver({
    ...embedded,
    ask,
    virtualClock: clock,
    stop() {
      keeper.close();
      embedded.stop?.(0);
    },
    close: () => Promise.resolve(embedded.close?.()).finally(removeData),
  });
  const [work, waitInRealTime] = [baton.work.bind(baton), baton.wait.bind(baton)];

  const onClock: Pick<TestBaton, "now" | "advance" | "fire" | "mock" | "wait" | "work"> = {
    now: () => new Date(clock.now()),
    async advance(duration) {
      if (keeper.isKeptByCaller)
        throw new BatonError("conflict", "The clock stands still while a worker's function or a mock is running.");
      const untilMs = clock.now() + durationMs(duration);
      await keeper.reach({ untilMs, isReached: () => clock.now() >= untilMs });
    },
    fire: (flow, trigger, event = {}) => keeper.standStill(() => fire(needs, flow, trigger, event)).catch(rethrow),
    async mock(flow, task, answer, { takes = 0, files = {} } = {}) {
      if (typeof answer !== "function") throw new BatonError("invalid", "Give mock a flow, a task and a function.");
      await mocks.add(flow, task, { answer: answer as WorkFunction, takesMs: durationMs(takes), files }).catch(rethrow);
    },
    async wait<Output>(run: string, { signal }: { signal?: AbortSignal } = {}): Promise<Run<Output>> {
      if (keeper.isKeptByCaller) return waitInRealTime(run, { signal });
      const { id } = await baton.get(run);
      const isReached = async (): Promise<boolean> =>
        hasEnded((await needs.store.runProgress(id))?.status ?? "canceled");
      // Not through `ask`, where it would count as a sign of life.
      const why = () => embedded.ask("GET /v1/runs/:id/why", { id }, new AbortController().signal);
      const goal = { untilMs: Number.POSITIVE_INFINITY, isReached, isStuck: async () => isStuck(needs, await why()) };
      if (await keeper.reach(goal, signal)) return baton.get(id);
      throw new BatonError("conflict", `The run would wait for ever. ${(await why()).summary}`);
    },
    work<Input>(queue: string, perform: WorkFunction<Input>, options?: WorkOptions) {
      const timed: WorkFunction<Input> = (input, task) => keeper.standStill(() => perform(input, task));
      return work(queue, typeof perform === "function" ? timed : perform, options);
    },
  };
  return Object.assign(baton, onClock);
}

/** The executors that really run. All others are left to the mocks. */
function computingExecutors(
  limits: Limits,
  clock: VirtualClock,
  standStill: (work: () => Promise<Outcome>) => Promise<Outcome>,
): Record<string, Executor> {
  const scripts = scriptExecutor({ limits });
  const script: Executor = {
    ...scripts,
    run: (input, ...rest) => scripts.run({ ...(input as JsonObject), nowMs: clock.now() }, ...rest),
  };
  const others = Object.entries(dialectExecutors(limits)).filter(([, { onlyComputes }]) => onlyComputes);
  return Object.fromEntries(
    [["script", script] as const, ...others].map(([name, executor]): [string, Executor] => [
      name,
      { ...executor, run: (...given) => standStill(() => executor.run(...given)) },
    ]),
  );
}

function durationMs(given: string | number): number {
  const ms = typeof given === "number" ? given : parseDurationMs(given);
  if (ms !== undefined && Number.isSafeInteger(ms) && ms >= 0) return ms;
  throw new BatonError("invalid", 'Give a duration such as "30d", or a whole number of milliseconds.');
}
