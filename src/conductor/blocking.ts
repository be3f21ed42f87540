import { type Attempt, type Caller, hasEnded } from "../engine/run.ts";
import type { Run } from "../engine/state.ts";
import type { Needs } from "../service/needs.ts";
import { hasType, runningChild } from "./rows/open-rows.ts";
import { inputOf, ROW_STATE } from "./rows/row-state.ts";
import { Rows } from "./rows/rows.ts";
import { FOREVER_SECONDS } from "./tasks/wait.ts";

type Parts = Pick<Needs, "clock" | "runs">;

/** What a waiting call waits for: the end of a workflow, or a row that blocks it or one of its sub-workflows. */
export interface Vigil {
  id: string;
  /** Finished rows with these references count as blocking, as does any WAIT with no end. */
  refs: ReadonlySet<string>;
  timeoutMs: number;
  gone: AbortSignal;
}

function blocks(rows: Rows, row: Attempt, refs: Vigil["refs"]): boolean {
  return hasEnded(row.status) ? refs.has(rows.referenceName(row)) : ROW_STATE.of(row).waitSeconds === FOREVER_SECONDS;
}

/** The first in Conductor's order: by row, with a sub-workflow's rows in place of its own. */
export async function firstBlocking(needs: Parts, id: string, refs: Vigil["refs"]): Promise<Caller | undefined> {
  const seen = new Set<string>();
  async function search(run: string): Promise<Caller | undefined> {
    // Idempotency keys can make a run its own descendant.
    if (seen.has(run)) return undefined;
    seen.add(run);
    const leads = await needs.runs.readRun(run, (live) => {
      const rows = new Rows(live.graph, live.run);
      return rows.all().flatMap<Caller | string>((row) => {
        return blocks(rows, row, refs) ? { run, attempt: row.seq } : (runningChild(rows, row) ?? []);
      });
    });
    for (const lead of leads ?? []) {
      const found = typeof lead === "string" ? await search(lead) : lead;
      if (found) return found;
    }
    return undefined;
  }
  return search(id);
}

/** Resolves with the blocking row that was noticed, or with nothing when the run has ended or the wait is over. */
export function untilBlocked(needs: Parts, { id, refs, timeoutMs, gone }: Vigil): Promise<Caller | undefined> {
  const deadlineMs = needs.clock.now() + timeoutMs;
  const watched = new Set<string>();
  let isOver = false;
  return new Promise<Caller | undefined>((resolve, reject) => {
    async function watch(target: string): Promise<void> {
      if (watched.has(target)) return;
      watched.add(target);
      const graph = await needs.runs.readRun(target, (live) => live.graph);
      if (!graph || isOver) return;
      // Only rows that can still come to matter are read again, so a change costs the same in a run of any size.
      const undecided = new Set<number>();
      let lastSeq = 0;
      const look = (run: Run): boolean => {
        const rows = new Rows(graph, run);
        while (lastSeq < run.lastSeq) undecided.add(++lastSeq);
        for (const seq of undecided) {
          const row = run.attempt(seq);
          if (row && blocks(rows, row, refs)) resolve({ run: target, attempt: seq });
          const child = row && runningChild(rows, row);
          if (child) watch(child).catch(reject);
          if (!row || !mayYetMatter(rows, row, refs)) undecided.delete(seq);
        }
        return hasEnded(run.head.status);
      };
      await needs.runs.until(target, (run) => isOver || look(run), Math.max(0, deadlineMs - needs.clock.now()));
    }
    if (gone.aborted) resolve(undefined);
    gone.addEventListener("abort", () => resolve(undefined));
    watch(id).then(() => resolve(undefined), reject);
  }).finally(() => {
    isOver = true;
  });
}

function mayYetMatter(rows: Rows, row: Attempt, refs: Vigil["refs"]): boolean {
  if (hasEnded(row.status)) return false;
  // With an idempotency key, the child may turn out to be another run.
  const mayGetChild = hasType(rows, row, "SUB_WORKFLOW") && (!row.child || Boolean(inputOf(row).idempotencyKey));
  return mayGetChild || refs.has(rows.referenceName(row));
}
