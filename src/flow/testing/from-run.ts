import { Document, isCollection, isScalar, type ScalarTag, visit } from "yaml";
import { isCleaningUp, UNDO } from "../../engine/cleanup.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { formatDuration } from "../../expressions/duration.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { ExactNumber, isObject, type JsonObject, stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { loadSandbox } from "../../expressions/sandbox.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { JournalEntry } from "../../store/run-records.ts";
import type { CheckedFlow } from "../compile/checked.ts";
import { itemPathOf } from "../control/control.ts";
import type { FlowGraph, Task } from "../model.ts";
import { Source } from "../read/source.ts";
import { fullNames } from "../task-names.ts";
import { firedOf } from "../values/fired.ts";
import { readsClockOrChance } from "../verbs/script.ts";
import { agentsOf } from "./agents-of-run.ts";
import { readCases, readTestFile } from "./cases.ts";
import { compare, countAttempts, taskAttempts } from "./expectation.ts";
import { UNMOCKABLE } from "./mocks.ts";
import { play } from "./play.ts";
import { TaskTable } from "./task-table.ts";

const MAX_CYCLE_LENGTH = 12;
const MAX_FLOW_STYLE_LENGTH = 100;
const EXACT_NUMBER: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  identify: (value) => value instanceof ExactNumber,
  resolve: (text) => text,
  stringify: ({ value }) => String(value),
};

/**
 * The text of a test file whose one case repeats an ended run. The case is played first, and what it does not repeat
 * is left out of its expectations and told in a comment.
 */
export async function testFromRun(
  run: Run,
  journal: JournalEntry[],
  checked: CheckedFlow,
  limits: Limits,
): Promise<string> {
  const { head } = run;
  const { graph } = checked.flow;
  const { dueAt, facts } = firedOf(head);
  const isSequence = run.allAttempts().every((attempt) => !isConcurrent(graph.taskOf(attempt, run)));
  const expect: JsonObject = {
    status: head.status,
    ...(isSequence
      ? { path: foldCycles(taskAttempts(run).map(({ task }) => task)) }
      : { attempts: Object.fromEntries(countAttempts(run)) }),
    ...(head.status === "succeeded" && { outputs: head.output }),
    // A position names the file as the server knew it.
    ...(head.error !== undefined && { error: head.error.replace(/^.*:\d+:\d+: /s, "") }),
  };
  const write = (mocksAllScripts: boolean, comment?: string): string => {
    const mocks = mocksOf(run, graph, mocksAllScripts);
    const test = {
      name: `run ${head.id}`,
      trigger: head.trigger,
      inputs: Object.keys(head.input).length > 0 ? head.input : undefined,
      settings: head.settings,
      start: new Date(head.createdAt).toISOString(),
      due: dueAt === undefined ? undefined : new Date(dueAt).toISOString(),
      fired: facts,
      agents: agentsOf(run, graph),
      run_id: /\b(run\.id|task\.key)\b/.test(checked.source) ? head.id : undefined,
      mocks: Object.keys(mocks).length > 0 ? mocks : undefined,
      cancel: cancelOf(run, journal),
      expect,
    };
    return toYaml({ flow: checked.file, cases: [test] }, comment);
  };

  if (checked.flow.needsSandbox) await loadSandbox(limits);
  const source = new Source("the case", write(true));
  const root = readTestFile(source, limits);
  const [test] = root ? readCases(root, checked.flow, new TaskTable(checked.flow, []), limits) : [];
  const [problem] = source.problems;
  if (!test || problem) throw new Refusal("conflict", `This run cannot be written as a test. ${problem?.message}`);
  if (test.skippedBy)
    throw new Refusal("conflict", `This run cannot be written as a test. Its trigger's "${test.skippedBy}" skips it.`);
  const findCalled = (name: string): never => {
    throw new Refusal("missing", `The run did not call "${name}" here.`);
  };
  const replay = await play(test, { flow: checked.flow, limits, findCalled });
  const differences = compare(test.expect, replay);
  for (const { key } of differences) delete expect[key];
  expect.status = replay.head.status;
  if (differences.length === 0) return write(false);
  const notes = differences.map(({ message }) => message).join("\n");
  const comment = `Played again, the run differs, so these are not expected of it:\n${notes}`;
  return write(false, comment.replace(/[^\P{Cc}\n]/gu, " ").replace(/^/gm, " "));
}

/** Which of two tokens moves first is a matter of moments, so only the counts of their attempts repeat. */
function isConcurrent({ verb, field }: Task): boolean {
  return verb === "split" || field.get("each")?.get("parallel") !== undefined;
}

function needsMock({ verb = "", field }: Task, attempts: Attempt[], mocksAllScripts: boolean): boolean {
  const isDisturbed = attempts.some(({ resolved }) => resolved);
  if (verb === "delay") return isDisturbed;
  if (verb !== "script") return !UNMOCKABLE.has(verb);
  const wasStopped = attempts.some(({ status, cause }) => status === "canceled" || cause);
  return mocksAllScripts || isDisturbed || wasStopped || readsClockOrChance(field.get("script")?.text ?? "");
}

function mocksOf(run: Run, graph: FlowGraph, mocksAllScripts: boolean): JsonObject {
  const entered = taskAttempts(run).filter(({ enteredAt }) => enteredAt !== undefined);
  const byTask = groupBy(entered, (attempt) => graph.taskOf(attempt, run));
  const cleanupStarts = new Map<number, number>();
  for (const { token, createdAt } of taskAttempts(run))
    if (token.index !== UNDO && !cleanupStarts.has(token.parent)) cleanupStarts.set(token.parent, createdAt);

  const mocked = [...byTask].filter(([task, attempts]) => needsMock(task, attempts, mocksAllScripts));
  return Object.fromEntries(
    mocked.map(([task, attempts]) => {
      const mocks: JsonObject[] = [];
      let last: { text: string; mock: JsonObject } | undefined;
      for (const attempt of attempts) {
        const indexes = itemPathOf(run, graph, attempt).map(([, index]) => index);
        const mock: JsonObject = {
          ...(indexes.length > 0 && { index: indexes.length > 1 ? indexes : Number(indexes[0]) }),
          ...mockOf(task, attempt, cleanupStarts.get(attempt.seq)),
        };
        const text = stringifyJson(mock);
        if (last?.text === text) last.mock.times = Number(last.mock.times ?? 1) + 1;
        else last = { text, mock: mocks[mocks.push(mock) - 1] as JsonObject };
      }
      return [fullNames(graph).get(task), mocks.length > 1 ? mocks : mocks[0]];
    }),
  );
}

/** An attempt's own work ended where its `finally` began, and that adds its failures by itself. */
function mockOf({ verb, undo }: Task, attempt: Attempt, cleanupStartMs: number | undefined): JsonObject {
  const { status, cause, output, final, enteredAt = 0, endedAt = 0 } = attempt;
  if (status === "canceled" || (cause === "timeout" && !attempt.child))
    return undo && attempt.startedAt === undefined ? { queued: true } : { hangs: true };
  const error =
    cleanupStartMs === undefined ? attempt.error : attempt.error?.replace(/(^|; )The cleanup ".*/s, "") || undefined;
  const isFailure = status === "failed" && (error !== undefined || attempt.error === undefined);
  const takesMs = (cleanupStartMs ?? endedAt) - enteredAt;
  const takes = takesMs > 0 && { takes: formatDuration(takesMs) };
  if (verb === "approval" && isObject(output) && output.by !== undefined) {
    const { approved, by, comment, fields = {} } = output;
    const answer = {
      by,
      ...(comment ? { comment } : {}),
      ...(stringifyJson(fields) !== "{}" && approved === true && { fields }),
    };
    return { [approved ? "approve" : "reject"]: answer, ...takes };
  }
  return {
    ...(isFailure && { error: error ?? "" }),
    ...(isFailure && final && { final }),
    ...(cause === "lost" && { lost: true }),
    ...(!(isFailure && stringifyJson(output) === "{}") && { output }),
    ...(attempt.files && !attempt.isSecret && { files: attempt.files }),
    ...takes,
  };
}

/** Timed from the latest attempt before it, since real timers run late and the virtual clock would drift ahead. */
function cancelOf(run: Run, journal: JournalEntry[]): JsonObject | undefined {
  const cancel = journal.findLast(({ type }) => type === "cancel");
  if (!cancel || run.head.status !== "canceled") return undefined;
  const attempts = taskAttempts(run);
  const isBefore = (attempt: Attempt): boolean =>
    attempt.createdAt < cancel.at || (attempt.createdAt === cancel.at && !isCleaningUp(run, attempt.token));
  const anchor = attempts.findLast(isBefore);
  const at = anchor && {
    task: anchor.task,
    attempt: attempts.filter(({ task, seq }) => task === anchor.task && seq <= anchor.seq).length,
    after: formatDuration(cancel.at - anchor.createdAt),
  };
  return { at: at ?? "0s", reason: run.head.error?.replace(/; The (cleanup|undo) .*/s, "") ?? "" };
}

function foldCycles(path: string[]): (string | JsonObject)[] {
  const folded: (string | JsonObject)[] = [];
  for (let at = 0; at < path.length; ) {
    let [length, times] = [1, 1];
    for (let size = 1; size <= MAX_CYCLE_LENGTH && times === 1; size++) {
      let end = at + size;
      while (end < path.length && path[end] === path[end - size]) end++;
      if (end - at >= 3 * size) [length, times] = [size, Math.floor((end - at) / size)];
    }
    folded.push(times > 1 ? { repeat: path.slice(at, at + length), times } : String(path[at]));
    at += length * times;
  }
  return folded;
}

function toYaml(value: object, comment: string | undefined): string {
  const document = new Document(value, { customTags: (tags) => [EXACT_NUMBER, ...tags], aliasDuplicateObjects: false });
  visit(document, (_key, node, ancestors) => {
    // Everything below a case's own keys is short enough for one line, or else stays a block.
    if (isCollection(node) && ancestors.length > 7) node.flow = stringifyJson(node).length <= MAX_FLOW_STYLE_LENGTH;
    if (isScalar(node) && typeof node.value === "string" && /[\p{Cc}\p{Cs}\uFEFF]|^<<$/u.test(node.value))
      node.type = "QUOTE_DOUBLE";
  });
  document.commentBefore = comment ?? null;
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true, flowCollectionPadding: true });
}
