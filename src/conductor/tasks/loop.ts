import type { StepContext } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import { loopKind, openRounds, roundOf, setRound } from "../../engine/kinds/loop.ts";
import { type Attempt, type Outcome, scopeToken } from "../../engine/run.ts";
import { asNumber, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import { ScriptError } from "../../expressions/sandbox.ts";
import { type Entry, hashMap, inHashOrder } from "../paths/java-text.ts";
import { compileValue } from "../paths/parameters.ts";
import type { Behaviour, Site, TaskType } from "../rows/node.ts";
import { rootsOf } from "../rows/roots.ts";
import { type Rows, rowsOf } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { listsIn, tasksIn } from "../schemas/walk.ts";
import { evaluateInStep, narrowing } from "../scripts.ts";
import { isInstantType } from "./names.ts";

/** The round's item, in a loop over a list, and the round in which the run was ended. */
const POSITION = new KindState<{ loopIndex?: number; loopItem?: Json; roundCutShort?: number }>({});

function setItem(step: StepContext, loop: Attempt, round: number, items: Json[] | undefined): void {
  if (items) POSITION.set(step, loop, { loopIndex: round - 1, loopItem: items[round - 1] });
}

/** The tasks of one round. A loop inside counts as one task. */
function tasksOfRound(tasks: readonly WorkflowTask[]): WorkflowTask[] {
  return tasks.flatMap((task) => [
    task,
    ...(task.type === "DO_WHILE" ? [] : listsIn(task).flatMap(([, inner]) => tasksOfRound(inner))),
  ]);
}

function compileLoop(site: Site): Behaviour {
  const { task, surroundings } = site;
  const first = site.compileList(task.loopOver, undefined);
  const roundTasks = tasksOfRound(task.loopOver);
  const bodyRefs = new Set(Array.from(tasksIn(task.loopOver), (inner) => inner.taskReferenceName));
  const keep = Math.max(1, asNumber(task.inputParameters.keepLastN) ?? Number.POSITIVE_INFINITY);
  const condition = task.loopCondition?.trim();
  const narrow = narrowing(condition ?? "");
  const listSources = [task.items, task.inputParameters._items].filter(
    (source) => Array.isArray(source) || (typeof source === "string" && source.trim()),
  );
  const lists = listSources.map((source) => compileValue(source ?? null));
  const permissiveRefs = roundTasks
    .filter(({ permissive, optional }) => permissive && !optional)
    .map((inner) => inner.taskReferenceName);
  site.watch(permissiveRefs);

  /** Undefined for a loop that has no list. */
  function itemsOf(step: StepContext): Json[] | undefined {
    if (lists.length === 0) return undefined;
    const roots = rootsOf(rowsOf(step), surroundings);
    const items = lists.map((list) => list(roots)).find((value) => value !== null) ?? [];
    return Array.isArray(items) ? items : [items];
  }

  function roundOutput(rows: Rows, loop: Attempt, round: number): JsonObject {
    const found = roundTasks.flatMap(
      ({ taskReferenceName: ref }) => rows.run.latestInScope(ref, scopeToken(loop, round)) ?? [],
    );
    // Conductor notes a round before its TERMINATE task has an output.
    return hashMap(
      found
        .sort((a, b) => a.seq - b.seq)
        .map((row) => [row.task, rows.taskType(row) === "TERMINATE" ? {} : rows.output(row)]),
    );
  }

  /** With `key`, at most that one round is put in. */
  function outputOf(rows: Rows, loop: Attempt, lastRound: number, key?: string): JsonObject {
    const [round, { loopItem, loopIndex }] = [roundOf(loop), POSITION.of(loop)];
    const output: JsonObject = {
      ...(loopIndex !== undefined && { loopIndex }),
      iteration: round,
      ...(loopItem !== undefined && { loopItem }),
    };
    const oldest = Math.max(1, round - keep + 1);
    const [from, to] =
      key === undefined ? [oldest, lastRound] : [Math.max(oldest, Number(key)), Math.min(lastRound, Number(key))];
    for (let n = from; n <= to; n++) output[n] = roundOutput(rows, loop, n);
    return output;
  }

  /** Conductor's output is a HashMap until a task makes the loop wait. Later rounds are added at its end. */
  function outputOrder(rows: Rows, loop: Attempt, output: JsonObject): Entry[] {
    const waitsIn = ([round]: Entry): boolean =>
      roundTasks.some(
        ({ type, taskReferenceName: ref }) =>
          !isInstantType(type) && rows.run.latestInScope(ref, scopeToken(loop, Number(round))),
      );
    const entries = Object.entries(output);
    const rounds = entries.filter(([key]) => Number(key) > 0);
    const firstLate = rounds.findIndex(waitsIn);
    const others = entries.slice(rounds.length);
    const late = firstLate < 0 ? [] : rounds.splice(firstLate);
    return [...inHashOrder([...others, ...rounds]), ...late];
  }

  function ending(step: StepContext, loop: Attempt, failure?: { error: string; final?: boolean }): Outcome {
    const output = outputOf(rowsOf(step), loop, roundOf(loop));
    return failure ? { status: "failed", ...failure, output } : { status: "succeeded", output };
  }

  function holds(step: StepContext, loop: Attempt, source: string, items: Json[] | undefined): boolean {
    const rows = rowsOf(step);
    const index = roundOf(loop) - 1;
    const own: JsonObject = {
      ...site.parameters(rootsOf(rows, surroundings)),
      ...(items && { loopIndex: index, loopItem: items[index] ?? null }),
    };
    const $ = narrow(
      () => [...Object.keys(own), loop.task, ...bodyRefs],
      (key, inner) => {
        if (key === loop.task) return outputOf(rows, loop, roundOf(loop), inner);
        const row = bodyRefs.has(key) && step.latest(key);
        return row ? rows.output(row, inner) : member(own, key);
      },
    );
    const value = evaluateInStep(source, $, step);
    return value === true || (asNumber(value) ?? 0) > 0;
  }

  /** A permissive task that has failed for good fails the loop, without the rest of its round. */
  function interrupt(step: StepContext, loop: Attempt): Outcome | undefined {
    const rows = rowsOf(step);
    const failed = openRounds(loop)
      .flatMap((token) => permissiveRefs.flatMap((ref) => step.latestInScope(ref, token) ?? []))
      .find((row) => rows.hasFailedForGood(row));
    return failed && ending(step, loop, { error: failed.error ?? rows.status(failed) });
  }

  function next(step: StepContext, loop: Attempt): Outcome | undefined {
    const [items, done] = [itemsOf(step), roundOf(loop)];
    if (done === 0) POSITION.set(step, loop, { loopIndex: undefined, loopItem: undefined });
    try {
      const isWanted = done === 0 || (condition ? holds(step, loop, condition, items) : items !== undefined);
      if (!isWanted || (items && done >= items.length)) return ending(step, loop);
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      const reason = `Unable to evaluate condition ${condition}, exception ${error.message}`;
      return ending(step, loop, { error: reason, final: true });
    }
    if (!first) throw new Error(`The loop ${task.taskReferenceName} has no tasks in loopOver`);
    if (Math.min(done + 1, keep) > step.limits.fanOut) {
      const error = `${overLimit("The number of rounds", "fanOut", step.limits)}; keepLastN lifts it`;
      return ending(step, loop, { error, final: true });
    }
    setItem(step, loop, done + 1, items);
    return undefined;
  }

  return {
    ...loopKind({ first, keep, next, interrupt }),
    rewind(step, loop, round) {
      setItem(step, loop, round, itemsOf(step));
      setRound(step, loop, round);
    },
    outputOrder,
    shownOutput(rows, loop, key) {
      if (loop.output !== null || loop.enteredAt === undefined) return undefined;
      const showsThisRound = key !== undefined || POSITION.of(loop).roundCutShort === roundOf(loop);
      return outputOf(rows, loop, roundOf(loop) - Number(!showsThisRound), key);
    },
  };
}

export const DO_WHILE: TaskType = { isNeverRetried: true, usesTemplate: true, compile: compileLoop };

/** A loop's output has its unfinished round only where the run was ended by a task that the server runs at once. */
export function noteRoundsCutShort(step: StepContext, culprit: Attempt | undefined): void {
  const node = culprit && rowsOf(step).node(culprit);
  if (!node || node.type.delays || ["WAIT", "HUMAN", "JOIN"].includes(node.task.type)) return;
  for (const holder of step.allHolders())
    if (roundOf(holder) > 0) POSITION.set(step, holder, { roundCutShort: roundOf(holder) });
}
