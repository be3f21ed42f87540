import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { attemptId } from "../../engine/ids.ts";
import { hasEnded } from "../../engine/run.ts";
import { sendJson } from "../../runtime/http-exchange.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { LogEntry } from "../../store/store.ts";
import { findRun, withExistingRun } from "./find-run.ts";
import { read, WAIT_MS, WHOLE_NUMBER } from "./request.ts";

const QUERY = z.strictObject({ after: WHOLE_NUMBER.default(0), waitMs: WAIT_MS });

export interface LogPage {
  run: string;
  entries: { n: number; attempt: string; task: string; at: string; stream: LogEntry["stream"]; text: string }[];
  /** The `after` of the next page. */
  next: number;
  /** More entries are stored already. */
  more: boolean;
  ended: boolean;
}

export function logRoutes(app: FastifyInstance, runtime: Runtime): void {
  app.get("/v1/runs/:id/logs", async (request, reply) => {
    const { after, waitMs } = read(QUERY, request.query);
    const id = await findRun(runtime, request);
    if (waitMs > 0) await waitForNews(runtime, id, after, waitMs);
    const stored = await runtime.store.readLogs({ run: id, after });
    const next = stored.at(-1)?.n ?? after;
    const page = await withExistingRun(runtime, id, ({ run, loaded }): LogPage => {
      const entries = stored.map(({ n, attempt, at, stream, text }) => {
        const task = run.attempt(attempt)?.task ?? "";
        return { n, attempt: attemptId(id, attempt), task, at: new Date(at).toJSON(), stream, text };
      });
      return { run: id, entries, next, more: loaded.logCount > next, ended: hasEnded(run.head.status) };
    });
    return sendJson(reply, page);
  });
}

/** Returns at once if there is more to read, and otherwise at the run's next change. */
async function waitForNews(runtime: Runtime, id: string, after: number, waitMs: number): Promise<void> {
  let change: Promise<void> | undefined;
  // Watching begins while the run is held, so no entry can slip in between.
  await runtime.withRun(id, ({ run, loaded }) => {
    if (loaded.logCount > after || hasEnded(run.head.status)) return;
    // `until` looks once by itself, and again at each commit.
    let looks = 0;
    change ??= runtime.until(id, () => ++looks > 1, waitMs);
  });
  await change;
}
