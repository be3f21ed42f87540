import { parseAttemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { LiveRun } from "../../runtime/commit/live-run.ts";
import { bodyText } from "../../runtime/http-exchange.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { shownLog } from "../../runtime/sealing/shown.ts";
import { type ApiCall, NO_CONTENT, type Routes } from "./call.ts";
import { shownTask, withTask } from "./lookup.ts";

/** How many more bytes a task's log may take. */
export async function logRoom(call: ApiCall, taskId: string): Promise<number> {
  const { store, limits } = call.conductor.runtime;
  const attempt = parseAttemptId(taskId);
  return attempt ? limits.logBytes - (await store.logBytes(attempt)) : 0;
}

/** Writes the entries that fit, and returns whether all did. */
export function writeLogs(
  live: LiveRun,
  { seq }: Attempt,
  logs: { log?: string; createdTime?: number }[],
  room: number,
): boolean {
  let left = room;
  for (const { log: text = "", createdTime } of logs) {
    left -= Buffer.byteLength(text);
    if (left >= 0) live.log({ attempt: seq, at: createdTime || live.nowMs, stream: "worker", text });
  }
  return left >= 0;
}

export const TASK_ROUTES: Routes = {
  "GET /tasks/:id": (call) => withTask(call, call.segment("id"), shownTask),
  "POST /tasks/:id/log": async (call) => {
    const room = await logRoom(call, call.segment("id"));
    await withTask(call, call.segment("id"), (live, attempt) => {
      if (writeLogs(live, attempt, [{ log: bodyText(call.request) }], room)) return;
      throw new Refusal("invalid", overLimit("The task's log", "logBytes", live.graph.limits));
    });
  },
  "GET /tasks/:id/log": async (call) => {
    const taskId = call.segment("id");
    const { store } = call.conductor.runtime;
    const owner = await withTask(call, taskId, ({ run }, { seq }) => ({ run: run.head.id, attempt: seq }));
    const stored: Awaited<ReturnType<typeof store.readLogs>> = [];
    for (let known = -1; stored.length > known; ) {
      known = stored.length;
      stored.push(...(await store.readLogs({ ...owner, after: stored.at(-1)?.n ?? 0 })));
    }
    // The run is read last, so it has the masks for all that its log had.
    const entries = await shownLog(store, await withTask(call, taskId, ({ run }) => run.head), stored);
    const logs = entries.map(({ text, at, masked }) => ({ log: text, taskId, createdTime: at, masked }));
    return logs.length > 0 ? logs : NO_CONTENT;
  },
};
