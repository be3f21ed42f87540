import { LONG_WAIT_MS } from "../../client/http.ts";
import { MIGRATION_RATE } from "../../client/matching.ts";
import { readNewest } from "../../client/pages.ts";
import type { CommonRoute } from "../../client/routes.ts";
import type { RunCalls } from "../baton.ts";
import type { Connection } from "../connection.ts";
import { rethrow } from "../refusals.ts";
import type { Answers } from "../shapes.ts";
import type { ChangedRuns, LogEntry, MatchingOptions, RunFilter } from "../types.ts";
import { changeMatching, filterRequest } from "./matching.ts";
import { runId } from "./names.ts";

type OneRun = Extract<CommonRoute, `${string} /v1/runs/:id${string}`>;

export function runCalls(connection: Connection): RunCalls {
  const call = connection.call.bind(connection);
  const matching = (filter?: RunFilter): object => filterRequest(connection.transport, filter);
  const on = async <At extends OneRun>(at: At, run: string, options?: object): Promise<Answers[At]> =>
    call(at, { ...options, id: runId(run) } as never);
  /** For an answer whose type depends on the caller's types or options. */
  const change = (at: OneRun, run: string, options?: object) => on(at, run, options) as Promise<never>;
  /** The options that do not set the pace say what the change is, and the server checks them. */
  const changeAll = (
    at: CommonRoute & `POST /v1/runs/${string}`,
    filter: RunFilter,
    { rate, dryRun, signal, ...how }: MatchingOptions & { name?: string; data?: unknown } = {},
  ) => {
    const send = (page: object) => call(at, { ...how, ...page } as never) as Promise<ChangedRuns>;
    return changeMatching(connection.transport, filter, { rate, dryRun, signal }, send) as Promise<never>;
  };

  return {
    start: (flow, input, options) => call("POST /v1/runs", { ...options, flow, input }) as Promise<never>,
    get: (run) => on("GET /v1/runs/:id", run) as Promise<never>,
    runs: ({ count, before, ...filter } = {}) =>
      readNewest((page) => call("GET /v1/runs", { ...matching(filter), ...page }), count, before).catch(rethrow),
    countRuns: async (filter) => (await call("GET /v1/runs/count", matching(filter))).total,
    failures: ({ count, ...filter } = {}) => call("GET /v1/failures", { ...matching(filter), limit: count }),
    approvals: (filter) => call("GET /v1/approvals", matching(filter)),
    why: (run: string, { slow }: { slow?: boolean } = {}) =>
      change(slow ? "GET /v1/runs/:id/slow" : "GET /v1/runs/:id/why", run),
    durations: (flow, { count, ...options } = {}) => call("GET /v1/runs/durations", { ...options, flow, limit: count }),
    history: (run) => on("GET /v1/runs/:id/history", run),
    source: (run) => on("GET /v1/runs/:id/source", run),
    asTest: async (run) => (await on("GET /v1/runs/:id/test", run)).text,
    async logs(run) {
      const entries: LogEntry[] = [];
      for await (const entry of readLog(connection, run, false)) entries.push(entry);
      return entries;
    },
    followLogs: (run, { signal } = {}) => readLog(connection, run, true, signal),
    files: (run) => on("GET /v1/runs/:id/files", run),

    cancel: (run, options) => change("POST /v1/runs/:id/cancel", run, options),
    pause: (run) => change("POST /v1/runs/:id/pause", run),
    resume: (run) => change("POST /v1/runs/:id/resume", run),
    retry: (run, options) => change("POST /v1/runs/:id/retry", run, options),
    migrate: (run, options) => change("POST /v1/runs/:id/migrate", run, options),
    rerun: (run, options) => change("POST /v1/runs/:id/rerun", run, options),
    acknowledge: (run) => change("POST /v1/runs/:id/acknowledge", run),
    resolve: (run, task, how) => change("POST /v1/runs/:id/resolve", run, { ...how, task }),
    approve: (run, options) => change("POST /v1/runs/:id/approve", run, options),
    reject: (run, options) => change("POST /v1/runs/:id/reject", run, options),
    signal: (run, name, data, options) => change("POST /v1/runs/:id/signal", run, { ...options, name, data }),
    erase: (run, options) => on("POST /v1/runs/:id/erase", run, options),

    cancelMatching: (filter, options) => changeAll("POST /v1/runs/cancel", filter, options),
    signalMatching: (filter, name, data, options) =>
      changeAll("POST /v1/runs/signal", filter, { ...options, name, data }),
    retryMatching: (filter, options) => changeAll("POST /v1/runs/retry", filter, options),
    migrateMatching: (filter, options) =>
      changeAll("POST /v1/runs/migrate", filter, { ...options, rate: options?.rate ?? MIGRATION_RATE }),
    acknowledgeMatching: (filter, options) => changeAll("POST /v1/runs/acknowledge", filter, options),
    eraseMatching: (filter, options) => changeAll("POST /v1/runs/erase", filter, options),
  };
}

async function* readLog(
  connection: Connection,
  run: string,
  follows: boolean,
  signal?: AbortSignal,
): AsyncIterable<LogEntry> {
  const request = { id: runId(run), waitMs: follows ? LONG_WAIT_MS : undefined };
  for (let after: number | undefined; ; ) {
    const page = await connection.ask("GET /v1/runs/:id/logs", { ...request, after }, signal);
    yield* page.entries;
    if (!page.more && (page.ended || !follows)) return;
    after = page.next;
    request.id = page.run;
  }
}
