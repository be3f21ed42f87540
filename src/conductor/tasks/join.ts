import type { StepContext } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import { type Attempt, hasEnded, type Outcome, type Token } from "../../engine/run.ts";
import { type JsonObject, keysOf } from "../../expressions/json.ts";
import { type Limits, weigh } from "../../expressions/limits.ts";
import { atOnce } from "../../expressions/slices.ts";
import { SUMMARIZED_VALUES, summarize } from "../../expressions/summarize.ts";
import type { TaskType } from "../rows/node.ts";
import { ROW_STATE } from "../rows/row-state.ts";
import { type Children, isSettled, isSuccessful, type Rows, rowsOf } from "../rows/rows.ts";
import { JoinDraft } from "./join-draft.ts";
import { isInstantType } from "./names.ts";

/** How long Conductor's JOIN, which polls, is taken to need to notice a result. */
const POLL_MS = 1000;
/** What it costs to gather a task's output, so that what follows a wide JOIN is left to the next step. */
const WORK_PER_ROW = 100;

/** How many of a JOIN's tasks, from the first on, have ended, and how many steps its draft has had since all did. */
const PROGRESS = new KindState<{ seen?: number; drafted?: number }>({});
const DRAFTS = new WeakMap<Children, JoinDraft>();

interface Awaited {
  children?: Children;
  count: number;
  row(index: number): Attempt | undefined;
  /** Also finds one that has not ended, where `row` does not. */
  current?(index: number): Attempt | undefined;
  refs(): string[];
}

/** The branches of the dynamic fork that the JOIN follows, or else the tasks that it names. */
function awaitedBy(rows: Rows, join: Attempt, joinOn: string[]): Awaited {
  const fork = rows.run.attempt(join.from);
  const children = fork && rows.node(fork)?.behaviour.children?.(fork);
  if (!fork || !children) {
    const refs = fork && ROW_STATE.of(fork).isSkipped && rows.node(fork)?.type.rowName === "FORK" ? [] : joinOn;
    return { count: refs.length, row: (index) => rows.run.visible(refs[index] ?? "", join.token), refs: () => joinOn };
  }
  const tokenOf = (branch: number): Token => ({ ...fork.token, split: fork.seq, branch });
  return {
    children,
    count: children.length,
    row: (branch) => rows.run.lastOf(tokenOf(branch)),
    current: (branch) => rows.run.latestOfToken(children.refAt(branch), tokenOf(branch)),
    refs: () => Array.from({ length: children.length }, (_, branch) => children.refAt(branch)),
  };
}

function rowsIn({ count, row }: Awaited): Attempt[] {
  return Array.from({ length: count }, (_, index) => row(index)).filter((found) => found !== undefined);
}

/** When Conductor would have made a row: as the last task before it that takes time ended. 0 is with the fork. */
function madeAtMs(rows: Rows, row: Attempt, join: Attempt): number {
  for (let before = rows.run.attempt(row.from); before && before.seq > join.from; ) {
    if (!isInstantType(rows.node(before)?.task.type ?? "") && rows.node(before)?.type.rowName !== "FORK")
      return before.endedAt ?? before.createdAt;
    before = rows.run.attempt(before.from);
  }
  return 0;
}

/** When a row first had an output. A loop and a sub-workflow have one from their start. */
function outputAtMs(rows: Rows, row: Attempt, join: Attempt): number {
  const node = rows.node(row);
  const type = node?.task.type ?? "";
  if (isInstantType(type) || type === "DO_WHILE" || type === "SUB_WORKFLOW") return madeAtMs(rows, row, join);
  const inner = (node?.behaviour.awaited?.(rows, row) ?? []).filter((part) => hasOutput(rows, part));
  return inner.reduce((first, part) => Math.min(first, part.endedAt ?? first), row.endedAt ?? 0);
}

function hasOutput(rows: Rows, row: Attempt): boolean {
  return Object.keys(rows.output(row)).length > 0;
}

/** Conductor's JOIN polls its tasks and adds each output as it appears, an order that shows inside text and to jq. */
function outputOf(rows: Rows, join: Attempt, joined: Attempt[]): JsonObject {
  // Those that appear between two polls stay in their listed order, which is what a dynamic fork's readers expect.
  const fork = rows.run.attempt(join.from);
  const isDynamic = fork && rows.node(fork)?.behaviour.children;
  const timed: { name: string; output: JsonObject; atMs: number }[] = [];
  for (const row of joined) {
    const output = rows.output(row);
    if (keysOf(output).length > 0)
      timed.push({ name: rows.referenceName(row), output, atMs: isDynamic ? 0 : outputAtMs(rows, row, join) });
  }
  if (!isDynamic) timed.sort((a, b) => a.atMs - b.atMs);
  return Object.fromEntries(timed.map(({ name, output }) => [name, output]));
}

/** A wide JOIN's output is checked, measured and printed, and again as the run's. One walk does for all of that. */
function summarized(output: JsonObject, joined: Attempt[], { payloadBytes }: Limits): JsonObject {
  const fits = (): boolean => joined.reduce((bytes, row) => bytes + weigh(row.output), 0) <= payloadBytes;
  if (joined.length >= SUMMARIZED_VALUES && fits()) atOnce(summarize(output, Object.keys(output)));
  return output;
}

/** A failure ends the run before the JOIN looks again, except that a sub-workflow wakes the JOIN as it ends. */
function isSeen(rows: Rows, row: Attempt): boolean {
  if (row.status !== "failed" || row.child || ROW_STATE.of(row).isOptional !== undefined) return true;
  const { type, optional, permissive } = rows.node(row)?.task ?? {};
  return Boolean(optional || permissive) || type === "SUB_WORKFLOW";
}

/** When a JOIN last looked at these. A sub-workflow wakes it as it ends. */
function lookedAtMs(rows: Rows, join: Attempt, joined: Attempt[]): number {
  const polledAtMs = (join.endedAt ?? rows.nowMs ?? Number.POSITIVE_INFINITY) - POLL_MS;
  return joined
    .filter((row) => row.child || (!row.job && row.endedAt && rows.node(row)?.task.type === "SUB_WORKFLOW"))
    .reduce((last, row) => Math.max(last, row.endedAt ?? last), polledAtMs);
}

/** What a JOIN that is unfinished or canceled has gathered so far. */
function gatheredBy(rows: Rows, join: Attempt, awaited: Awaited): JsonObject {
  const outer = rows.gathered;
  if (outer?.has(join.seq)) return {};
  rows.gathered = (outer ?? new Set<number>()).add(join.seq);
  const joined = rowsIn({ ...awaited, row: awaited.current ?? awaited.row });
  const untilMs = lookedAtMs(rows, join, joined);
  // Canceling a row leaves its output as it was.
  const changedAtMs = ({ status, endedAt, createdAt }: Attempt): number =>
    status === "canceled" ? createdAt : (endedAt ?? createdAt);
  const seen = joined.filter((row) => isSeen(rows, row) && changedAtMs(row) <= untilMs);
  const output = outputOf(rows, join, seen);
  rows.gathered = outer;
  return output;
}

export const JOIN: TaskType = {
  rowName: "JOIN",
  isNeverRetried: true,
  compile({ task, watch }) {
    watch(task.joinOn);
    // It remembers how many of its tasks it has seen ended, so a result costs the same in a fork of any width.
    function check(step: StepContext, join: Attempt, from: number): void {
      const rows = rowsOf(step);
      const awaited = awaitedBy(rows, join, task.joinOn);
      let seen = from;
      while (seen < awaited.count && isSettled(awaited.row(seen))) seen++;
      const { drafted = 0 } = PROGRESS.of(join);
      PROGRESS.set(step, join, { seen, drafted: undefined });
      if (ROW_STATE.of(join).hasErrors) ROW_STATE.set(step, join, { hasErrors: false });
      if (seen < awaited.count) return;
      const { children } = awaited;
      if (children && drafted < JoinDraft.stepsFor(seen)) {
        if (drafted === 0) DRAFTS.set(children, new JoinDraft(seen, step.limits.payloadBytes));
        DRAFTS.get(children)?.advance(rows, awaited.row);
        PROGRESS.set(step, join, { drafted: drafted + 1 });
        step.update(join, { dueAt: step.nowMs });
        return;
      }
      const draft = children && DRAFTS.get(children);
      if (children) DRAFTS.delete(children);
      const joined = rowsIn(awaited);
      step.work += joined.length * WORK_PER_ROW;
      // A sub-workflow that was seen ended may have been brought back since.
      if (!joined.every(isSettled)) {
        check(step, join, 0);
        return;
      }
      const failed = joined.filter((row) => !isSuccessful(rows.status(row)));
      const withErrors = joined.filter((row) => row.status !== "succeeded");
      ROW_STATE.set(step, join, { hasErrors: withErrors.length > 0 });
      const error = withErrors.map((row) => `${rows.referenceName(row)}: ${row.error ?? rows.status(row)}`).join("; ");
      const status = failed.length > 0 ? "failed" : "succeeded";
      const output = draft?.outputOf(joined) ?? summarized(outputOf(rows, join, joined), joined, step.limits);
      step.finish(join, { status, output, error: error || undefined });
    }
    return {
      input: () => ({}),
      enter: (step, join) => check(step, join, 0),
      resume(step, join, cue) {
        const { seen = 0, drafted } = PROGRESS.of(join);
        // One step may tell it of many tasks, and must not do the work of as many steps.
        if (!drafted || join.dueAt === undefined) check(step, join, cue.type === "due" && !drafted ? 0 : seen);
      },
      awaited: (rows, join) => rowsIn(awaitedBy(rows, join, task.joinOn)),
      shownOutput: (rows, join) =>
        join.output === null && join.enteredAt !== undefined
          ? gatheredBy(rows, join, awaitedBy(rows, join, task.joinOn))
          : undefined,
      shownInput(rows, join) {
        const fork = rows.run.attempt(join.from);
        const isDynamic = fork && rows.node(fork)?.behaviour.children;
        return { ...(isDynamic && task.inputParameters), joinOn: awaitedBy(rows, join, task.joinOn).refs() };
      },
    };
  },
};

export const EXCLUSIVE_JOIN: TaskType = {
  rowName: "EXCLUSIVE_JOIN",
  isNeverRetried: true,
  compile({ task: { joinOn, defaultExclusiveJoinTask }, watch }) {
    watch([...joinOn, ...defaultExclusiveJoinTask]);
    function check(step: StepContext, join: Attempt): void {
      const rows = rowsOf(step);
      const firstRun = (refs: string[]): Attempt | undefined =>
        refs.map((ref) => step.visible(ref, join.token)).find((row) => row && !ROW_STATE.of(row).isSkipped);
      const chosen = [firstRun(joinOn), firstRun(defaultExclusiveJoinTask)].find((row) => row && hasEnded(row.status));
      if (!chosen || !isSettled(chosen)) return;
      const outcome: Outcome = isSuccessful(rows.status(chosen))
        ? { status: "succeeded", output: rows.output(chosen) }
        : { status: "failed", error: chosen.error };
      step.finish(join, outcome);
    }
    return { input: () => ({ joinOn, defaultExclusiveJoinTask }), enter: check, resume: check };
  },
};
