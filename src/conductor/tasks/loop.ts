import { type Attempt, CANCELED, type Token } from "../../engine/run.ts";
import type { RunView } from "../../engine/state.ts";
import type { Turn } from "../../engine/turn.ts";
import { asNumber, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import { ScriptError } from "../../expressions/sandbox.ts";
import { type Entry, hashMap, inHashOrder } from "../paths/java-text.ts";
import { compileValue } from "../paths/parameters.ts";
import { type Behaviour, type Site, setState, stateOf, type TaskType } from "../rows/node.ts";
import { rootsOf } from "../rows/roots.ts";
import { type Rows, rowsOf } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { listsIn, tasksIn } from "../schemas/walk.ts";
import { evaluateInStep, narrowing } from "../scripts.ts";
import { isInstantType } from "./names.ts";

function roundOf(loop: Attempt): number {
  return stateOf(loop).round ?? 0;
}

function tokenIn(loop: Attempt, round: number): Token {
  return { parent: loop.seq, index: round, split: 0, branch: 0 };
}

function openRounds(loop: Attempt): Token[] {
  return [roundOf(loop), ...(stateOf(loop).reopenedRounds ?? [])].map((round) => tokenIn(loop, round));
}

function setRound(loop: Attempt, round: number, items: Json[] | undefined): void {
  const position = items && { loopIndex: round - 1, loopItem: items[round - 1] };
  setState(loop, { round, reopenedRounds: undefined, ...position });
}

/** The tasks of one round. A loop inside counts as one task. */
function tasksOfRound(tasks: readonly WorkflowTask[]): WorkflowTask[] {
  return tasks.flatMap((task) => [
    task,
    ...(task.type === "DO_WHILE" ? [] : listsIn(task).flatMap(([, inner]) => tasksOfRound(inner))),
  ]);
}

function isInside(run: RunView, token: Token, loop: Attempt, round: number): boolean {
  if (token.parent === loop.seq) return token.index === round;
  const container = run.attempt(token.parent);
  return container !== undefined && isInside(run, container.token, loop, round);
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
  function itemsOf(turn: Turn): Json[] | undefined {
    if (lists.length === 0) return undefined;
    const roots = rootsOf(rowsOf(turn), surroundings);
    const items = lists.map((list) => list(roots)).find((value) => value !== null) ?? [];
    return Array.isArray(items) ? items : [items];
  }

  function roundOutput(rows: Rows, loop: Attempt, round: number): JsonObject {
    const found = roundTasks.flatMap(
      ({ taskReferenceName: ref }) => rows.run.latestInScope(ref, tokenIn(loop, round)) ?? [],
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
    const { round = 0, loopItem, loopIndex } = stateOf(loop);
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
          !isInstantType(type) && rows.run.latestInScope(ref, tokenIn(loop, Number(round))),
      );
    const entries = Object.entries(output);
    const rounds = entries.filter(([key]) => Number(key) > 0);
    const firstLate = rounds.findIndex(waitsIn);
    const others = entries.slice(rounds.length);
    const late = firstLate < 0 ? [] : rounds.splice(firstLate);
    return [...inHashOrder([...others, ...rounds]), ...late];
  }

  function end(turn: Turn, loop: Attempt, failure?: { error: string; final?: boolean }): void {
    turn.stop(loop, {
      status: failure ? "failed" : "succeeded",
      ...failure,
      output: outputOf(rowsOf(turn), loop, roundOf(loop)),
    });
  }

  function startRound(turn: Turn, loop: Attempt, round: number, items: Json[] | undefined): void {
    if (!first) throw new Error(`The loop ${task.taskReferenceName} has no tasks in loopOver`);
    if (Math.min(round, keep) > turn.limits.fanOut) {
      end(turn, loop, {
        error: `${overLimit("The number of rounds", "fanOut", turn.limits)}; keepLastN lifts it`,
        final: true,
      });
      return;
    }
    setRound(loop, round, items);
    turn.openScope(loop, round, first);
    if (round > keep) forgetRound(turn, loop, round - keep, first.name);
  }

  function forgetRound(turn: Turn, loop: Attempt, round: number, firstRef: string): void {
    const firstSeq = (of: number): number => {
      let row = turn.latestInScope(firstRef, tokenIn(loop, of));
      while (row && row.from !== loop.seq) row = turn.attempt(row.from);
      return row?.seq ?? 0;
    };
    const [from, to] = [firstSeq(round), firstSeq(round + 1)];
    const between = Array.from({ length: from && to - from }, (_, offset) => turn.attempt(from + offset) ?? []).flat();
    for (const row of between.filter(({ token }) => isInside(turn, token, loop, round))) turn.forget(row);
  }

  function holds(turn: Turn, loop: Attempt, source: string, items: Json[] | undefined): boolean {
    const rows = rowsOf(turn);
    const index = roundOf(loop) - 1;
    const own: JsonObject = {
      ...site.parameters(rootsOf(rows, surroundings)),
      ...(items && { loopIndex: index, loopItem: items[index] ?? null }),
    };
    const $ = narrow(
      () => [...Object.keys(own), loop.task, ...bodyRefs],
      (key, inner) => {
        if (key === loop.task) return outputOf(rows, loop, roundOf(loop), inner);
        const row = bodyRefs.has(key) && turn.latest(key);
        return row ? rows.output(row, inner) : member(own, key);
      },
    );
    const value = evaluateInStep(source, $, turn);
    return value === true || (asNumber(value) ?? 0) > 0;
  }

  /** A permissive task that has failed for good fails the loop, without the rest of its round. */
  function permissiveError(turn: Turn, loop: Attempt): string | undefined {
    const rows = rowsOf(turn);
    const failed = openRounds(loop)
      .flatMap((token) => permissiveRefs.flatMap((ref) => turn.latestInScope(ref, token) ?? []))
      .find((row) => rows.hasFailedForGood(row));
    return failed && (failed.error ?? rows.status(failed));
  }

  function endRound(turn: Turn, loop: Attempt): void {
    const items = itemsOf(turn);
    try {
      const goesOn =
        (condition ? holds(turn, loop, condition, items) : items !== undefined) &&
        (!items || roundOf(loop) < items.length);
      if (goesOn) startRound(turn, loop, roundOf(loop) + 1, items);
      else end(turn, loop);
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      end(turn, loop, { error: `Unable to evaluate condition ${condition}, exception ${error.message}`, final: true });
    }
  }

  return {
    enter(turn, loop) {
      const items = itemsOf(turn);
      setState(loop, { round: 0, reopenedRounds: undefined, loopIndex: undefined, loopItem: undefined });
      if (items?.length === 0) end(turn, loop);
      else startRound(turn, loop, 1, items);
    },
    resume(turn, loop) {
      const error = permissiveError(turn, loop);
      if (error !== undefined) end(turn, loop, { error });
      else if (openRounds(loop).every((token) => turn.countHolders(token) === 0)) endRound(turn, loop);
    },
    cancel(turn, loop) {
      for (const holder of openRounds(loop).flatMap((token) => turn.holders(token))) turn.stop(holder, CANCELED, true);
      return true;
    },
    rewind: (turn, loop, round) => setRound(loop, round, itemsOf(turn)),
    outputOrder,
    shownOutput(rows, loop, key) {
      if (loop.output !== null || loop.enteredAt === undefined) return undefined;
      const showsThisRound = key !== undefined || stateOf(loop).roundCutShort === roundOf(loop);
      return outputOf(rows, loop, roundOf(loop) - Number(!showsThisRound), key);
    },
  };
}

export const DO_WHILE: TaskType = { isNeverRetried: true, usesTemplate: true, compile: compileLoop };

/** A loop's output has its unfinished round only where the run was ended by a task that the server runs at once. */
export function noteRoundsCutShort(turn: Turn, culprit: Attempt | undefined): void {
  const node = culprit && rowsOf(turn).node(culprit);
  if (!node || node.type.delays || ["WAIT", "HUMAN", "JOIN"].includes(node.task.type)) return;
  for (const holder of turn.allHolders())
    if (roundOf(holder) > 0) setState(turn.edit(holder), { roundCutShort: roundOf(holder) });
}
