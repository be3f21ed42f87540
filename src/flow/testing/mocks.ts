import type { Outcome } from "../../engine/run.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import { asNumber, isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import {
  ANYTHING,
  BOOLEAN,
  COUNT,
  DURATION,
  either,
  listOf,
  mapOf,
  settings,
  TEXT,
  wholeNumber,
} from "../../expressions/shapes.ts";
import { itemsOf } from "../../triggers/kind.ts";
import type { Answer } from "../commands.ts";
import type { Task } from "../model.ts";
import type { Field } from "../read/field.ts";
import { readInputs } from "../values/declarations.ts";
import { bindFields, InputError } from "../values/inputs.ts";
import { canonical } from "../values/values.ts";
import { objection } from "../verbs/approval.ts";
import { FILES, readFiles } from "./files.ts";
import { NO_ANSWER } from "./model-mock.ts";
import type { TaskTable } from "./task-table.ts";

/** What these do is the flow's own logic, which is what a test is for. */
export const UNMOCKABLE = new Set(["set", "fail", "split", "join", "each", "group"]);
/** Who starts a test's run. */
export const REQUESTER = "requester";
export const APPROVER = "tester";
const ENDINGS = ["error", "approve", "reject", "hangs", "queued"];
const USUAL_OUTPUTS: Record<string, JsonObject> = {
  http: { status: 200, headers: {}, body: {} },
  llm: NO_ANSWER,
  sql: { rows: [], count: 0 },
  publish: { id: "" },
  copy: { path: "", files: 0, bytes: 0 },
  mcp: { text: "", value: null, content: [] },
};

const ANSWER = either(
  'true, or a map with keys from "by", "comment" and "fields"',
  BOOLEAN,
  settings({}, { by: TEXT, comment: TEXT, fields: mapOf(ANYTHING) }),
);
const MOCK = settings(
  {},
  {
    output: ANYTHING,
    files: FILES,
    error: TEXT,
    final: BOOLEAN,
    lost: BOOLEAN,
    approve: ANSWER,
    reject: ANSWER,
    hangs: BOOLEAN,
    queued: BOOLEAN,
    takes: DURATION,
    times: COUNT,
    item: ANYTHING,
    index: either("an item's index, or a list of them", wholeNumber(0), listOf(wholeNumber(0), 1)),
  },
);
export const MOCKS = mapOf(either("a mock such as { output: 1 }, or a list of them", MOCK, listOf(MOCK, 1)));

export interface Mock {
  /** Undefined if it never ends by itself. */
  outcome: Outcome | undefined;
  /** For an approval, in place of the outcome. */
  answer?: Answer;
  files?: Outcome["files"];
  /** Nobody ever claims it. */
  staysQueued?: boolean;
  takesMs: number;
  times: number;
}

/** A task's lists of mocks: under "" for any item, and under `itemKey` or `indexKey` for some. */
export type Mocks = Map<Task, Map<string, Mock[]>>;

export function indexKey(indexes: number[]): string {
  return `index ${indexes.join(" ")}`;
}

export function itemKey(item: Json): string {
  return `item ${canonical(item)}`;
}

/** How a task that touches the world ends without a mock. */
export function usualMock({ verb = "", field }: Task): Mock {
  const parsed = { text: "", lines: [], csv: [] }[field.get("parse")?.text ?? ""];
  return { outcome: { status: "succeeded", output: parsed ?? USUAL_OUTPUTS[verb] ?? {} }, takesMs: 0, times: 1 };
}

export function readMocks(section: Field | undefined, tasks: TaskTable): Mocks {
  const mocks: Mocks = new Map();
  for (const { key, value } of section?.entries.values() ?? []) {
    const task = tasks.find(key);
    if (!task) continue;
    if (UNMOCKABLE.has(task.verb ?? ""))
      key.report("mock.logic", `"${key.text}" is a ${task.verb} task, which is played as it is and takes no mock.`);
    if (mocks.has(task)) key.report("mock.duplicate", `"${key.text}" already has mocks under another name.`);
    const lists = new Map<string, Mock[]>();
    for (const field of itemsOf(value)) {
      const chosen = chosenItems(field);
      const list = lists.get(chosen) ?? [];
      list.push(readMock(field, task));
      lists.set(chosen, list);
    }
    mocks.set(task, lists);
  }
  return mocks;
}

function chosenItems(mock: Field): string {
  const [item, index] = [mock.get("item"), mock.get("index")];
  if (item && index) index.report("mock.several", 'Choose the item by "item" or by "index", not both.');
  if (index) return indexKey([index.rounded].flat().map(Number));
  return item ? itemKey(item.value) : "";
}

function readMock(mock: Field, task: Task): Mock {
  const [ending, ...others] = ENDINGS.filter((key) => mock.get(key));
  for (const key of others)
    mock.entries.get(key)?.key.report("mock.several", `A mock cannot have both "${ending}" and "${key}".`);
  if (!task.field.get("output_files") && !task.field.get("http")?.get("save_as"))
    mock.get("files")?.report("mock.files", `"${task.node.name}" has no "output_files" or "save_as".`);
  const staysQueued = mock.get("queued")?.value === true;
  return {
    staysQueued,
    outcome: staysQueued || mock.get("hangs")?.value === true ? undefined : readOutcome(mock, task),
    answer: readAnswer(mock, task),
    files: readFiles(mock.get("files")),
    takesMs: parseDurationMs(mock.get("takes")?.text) ?? 0,
    times: asNumber(mock.get("times")?.value) ?? 1,
  };
}

function readAnswer(mock: Field, { verb, field, node }: Task): Answer | undefined {
  const answer = mock.get("approve") ?? mock.get("reject");
  if (verb !== "approval") answer?.report("mock.answer", `"${node.name}" is not an approval.`);
  if (verb !== "approval" || ["error", "lost", "hangs"].some((key) => mock.get(key))) return undefined;
  if (!answer || answer.value === false)
    (answer ?? mock).report("mock.answer", 'An approval is mocked with "approve: true" or "reject: true".');
  const setting = field.get("approval");
  const [approved, by] = [!mock.get("reject"), answer?.get("by")?.text ?? APPROVER];
  const notRequester = Boolean(setting?.get("not_requester")?.value);
  const refusal = approved && objection({ notRequester }, REQUESTER, { name: by, roles: [] });
  if (refusal) answer?.report("mock.answer", refusal);
  const given = answer?.get("fields");
  try {
    const declared = Object.fromEntries(readInputs(setting?.get("fields")));
    const fields = bindFields(declared, isObject(given?.value) ? given.value : {}, {}, approved);
    return { approved, by, comment: answer?.get("comment")?.text ?? null, fields };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    (given ?? answer)?.report("input.invalid", error.message.replaceAll("\n", " "));
    return undefined;
  }
}

function readOutcome(mock: Field, task: Task): Outcome {
  const [output, error] = [mock.get("output")?.value, mock.get("error")?.text];
  const [final, isLost] = ["final", "lost"].map((key) => mock.get(key)?.value === true);
  if (error !== undefined || isLost)
    return {
      status: "failed",
      output: output === undefined ? {} : output,
      error: error ?? "The outcome is unknown",
      final,
      cause: isLost ? "lost" : undefined,
    };
  return outcomeOf(task, output, final);
}

/** How a task ends whose mock gives this output, or none. */
export function outcomeOf(task: Task, output: Json | undefined, final?: boolean): Outcome {
  if (output === undefined) return usualMock(task).outcome as Outcome;
  if (task.verb === "mcp" && isObject(output))
    return { status: "succeeded", output: { ...USUAL_OUTPUTS.mcp, ...output } };
  if (task.verb !== "http" || !isObject(output)) return { status: "succeeded", output };
  const status = asNumber(member(output, "status")) ?? 200;
  const response = { ...USUAL_OUTPUTS.http, ...output };
  return status >= 200 && status < 300
    ? { status: "succeeded", output: response }
    : { status: "failed", output: response, error: `The server answered ${status}`, final };
}
