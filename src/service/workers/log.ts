import * as z from "zod";
import { parseAttemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Change, HeldRuns } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { LogEntry } from "../../store/run-records.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { noSuchAttempt, placeOf, workersAttempt } from "./attempts.ts";

/** How many more bytes an attempt's log may take. */
export async function logRoom({ store, limits }: Pick<Needs, "store" | "limits">, id: string): Promise<number> {
  const attempt = parseAttemptId(id);
  return attempt ? limits.logBytes - (await store.logBytes(attempt)) : 0;
}

/** Those of a worker's entries that fit, from the first. */
export function fittingLogs(
  { nowMs }: RunSnapshot,
  { seq }: Attempt,
  entries: { text: string; at?: number }[],
  room: number,
): LogEntry[] {
  let left = room;
  return entries.flatMap(({ text, at }) => {
    left -= Buffer.byteLength(text);
    return left >= 0 ? { attempt: seq, at: at || nowMs, stream: "worker", text } : [];
  });
}

export function logChange(live: RunSnapshot, attempt: Attempt, text: string, room: number): Change {
  const logs = fittingLogs(live, attempt, [{ text }], room);
  if (logs.length === 0) throw new Refusal("invalid", overLimit("The task's log", "logBytes", live.graph.limits));
  return { logs };
}

/** It needs no claim, since a worker that has lost its task may still have to say how it cleaned up. */
export const logAttempt = operation(
  {
    needs: "work",
    summary: "Adds a worker's text to the log of an attempt",
    request: z.strictObject({
      id: z.string(),
      text: z.string().min(1),
      request: z.string().min(1).max(200).optional().describe("A repeat with this id adds nothing"),
    }),
    answer: z.object({}),
  },
  async (needs: Pick<Needs, "runs" | "store" | "limits">, caller, { id, text, request }) => {
    const room = await logRoom(needs, id);
    const { run } = placeOf(id);
    const receipt = request && JSON.stringify(["log", caller.name, id, request]);
    const add = (held: HeldRuns): void => {
      const live = held.get(run);
      if (!live) throw noSuchAttempt(id);
      const attempt = workersAttempt(caller, live.run, id);
      if (held.receipt.isLogged) return;
      held.apply(run, logChange(live, attempt, text, room));
      held.addToReceipt({ isLogged: true });
    };
    await needs.runs.sendAll([run], receipt, add, text.length);
    return {};
  },
);
