import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hasEnded } from "../../engine/run.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { DEFAULT_LIMITS } from "../../expressions/limits.ts";
import { DEFAULT_START_MS } from "../../flow/testing/cases.ts";
import { APPROVER } from "../../flow/testing/mocks.ts";
import type { Executor } from "../../tasks/executor.ts";
import { scriptExecutor } from "../../tasks/script/script.ts";
import type { TestBaton } from "../baton.ts";
import { batonOver } from "../client.ts";
import { embeddedTransport } from "../embedded.ts";
import { BatonError } from "../errors.ts";
import { rethrow } from "../refusals.ts";
import type { Transport } from "../transport.ts";
import type { Run, TestOptions, WorkFunction, WorkOptions } from "../types.ts";
import { MockExecutor } from "./mock-executor.ts";
import { Timekeeper } from "./timekeeper.ts";
import { VirtualClock } from "./virtual-clock.ts";

/** A whole server in memory, on a clock that only `wait` and `advance` move. */
export async function openOnVirtualClock({ start, limits, log, ...others }: TestOptions): Promise<TestBaton> {
  const [startMs, [other]] = [new Date(start ?? DEFAULT_START_MS).getTime(), Object.keys(others)];
  if (other) throw new BatonError("invalid", `openTest has no option "${other}". It has start, limits and log.`);
  if (!(startMs >= 0)) throw new BatonError("invalid", '"start" must be a Date or a time, since 1970.');
  const clock = new VirtualClock(startMs);
  const scripts = scriptExecutor({ limits: { ...DEFAULT_LIMITS, ...limits } });
  const script: Executor = {
    ...scripts,
    run: (input, ...rest) =>
      keeper.standStill(() => scripts.run({ ...(input as JsonObject), nowMs: clock.now() }, ...rest)),
  };
  let ids = 0;
  // Runs that start at one time then have ids in order, and the same ones in each test.
  const uuid = (): string => `00000000-0000-7000-8000-${(++ids).toString(16).padStart(12, "0")}`;
  const data = await mkdtemp(join(tmpdir(), "baton-test-"));
  const removeData = (): Promise<void> => rm(data, { recursive: true, force: true });
  const standIns = { clock, uuid, executors: { script } };
  const embedded = await embeddedTransport({ db: ":memory:", data, limits, log }, standIns).catch((error: unknown) =>
    removeData().then(() => Promise.reject(error)),
  );
  const { needs } = embedded;
  const keeper: Timekeeper = new Timekeeper(clock, needs.server);
  const mocks = new MockExecutor(needs, keeper);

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
    stop() {
      keeper.close();
      embedded.stop?.(0);
    },
    close: () => Promise.resolve(embedded.close?.()).finally(removeData),
  });
  const work = baton.work.bind(baton);

  const onClock: Pick<TestBaton, "now" | "advance" | "mock" | "wait" | "work"> = {
    now: () => new Date(clock.now()),
    async advance(duration) {
      const untilMs = clock.now() + durationMs(duration);
      await keeper.reach({ untilMs, isReached: () => clock.now() >= untilMs });
    },
    async mock(flow, task, answer, { takes = 0, files = {} } = {}) {
      if (typeof answer !== "function") throw new BatonError("invalid", "Give mock a flow, a task and a function.");
      await mocks.add(flow, task, { answer: answer as WorkFunction, takesMs: durationMs(takes), files }).catch(rethrow);
    },
    async wait<Output>(run: string, { signal }: { signal?: AbortSignal } = {}): Promise<Run<Output>> {
      const { id } = await baton.get(run);
      const isReached = async (): Promise<boolean> =>
        hasEnded((await needs.store.runProgress(id))?.status ?? "canceled");
      if (await keeper.reach({ untilMs: Number.POSITIVE_INFINITY, isReached }, signal)) return baton.get(id);
      throw new BatonError("conflict", `The run would wait for ever. ${(await baton.why(id)).summary}`);
    },
    work<Input>(queue: string, perform: WorkFunction<Input>, options?: WorkOptions) {
      const timed: WorkFunction<Input> = (input, task) => keeper.standStill(() => perform(input, task));
      return work(queue, typeof perform === "function" ? timed : perform, options);
    },
  };
  return Object.assign(baton, onClock);
}

function durationMs(given: string | number): number {
  const ms = typeof given === "number" ? given : parseDurationMs(given);
  if (ms !== undefined && Number.isSafeInteger(ms) && ms >= 0) return ms;
  throw new BatonError("invalid", 'Give a duration such as "30d", or a whole number of milliseconds.');
}
