import { parseAttemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import { overLimit } from "../../expressions/limits.ts";
import { bodyText } from "../../runtime/http-exchange.ts";
import type { LiveRun } from "../../runtime/live-run.ts";
import type { Mask } from "../../runtime/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { taskView } from "../views/task.ts";
import { type ApiCall, NO_CONTENT, type Routes } from "./call.ts";
import { maskOf, rowsOf, withTask } from "./lookup.ts";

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
  mask: Mask,
): boolean {
  let left = room;
  for (const { log: text = "", createdTime } of logs) {
    left -= Buffer.byteLength(text);
    if (left >= 0) live.log({ attempt: seq, at: createdTime || live.nowMs, stream: "worker", text: mask.text(text) });
  }
  return left >= 0;
}

export const TASK_ROUTES: Routes = {
  "GET /tasks/:id": (call) => withTask(call, call.segment("id"), (live, attempt) => taskView(rowsOf(live), attempt)),
  "POST /tasks/:id/log": async (call) => {
    const room = await logRoom(call, call.segment("id"));
    await withTask(call, call.segment("id"), (live, attempt) => {
      if (writeLogs(live, attempt, [{ log: bodyText(call.request) }], room, maskOf(call, live, attempt))) return;
      throw new Refusal("invalid", overLimit("The task's log", "logBytes", live.graph.limits));
    });
  },
  "GET /tasks/:id/log": async (call) => {
    const taskId = call.segment("id");
    const owner = await withTask(call, taskId, ({ run }, { seq }) => ({ run: run.head.id, attempt: seq }));
    const logs: { log: string; taskId: string; createdTime: number }[] = [];
    for (let after = 0; ; ) {
      const page = await call.conductor.runtime.store.readLogs({ ...owner, after });
      if (page.length === 0) break;
      logs.push(...page.map(({ text, at }) => ({ log: text, taskId, createdTime: at })));
      after = page.at(-1)?.n ?? after;
    }
    return logs.length > 0 ? logs : NO_CONTENT;
  },
};
