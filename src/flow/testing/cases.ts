import { valueIn } from "../../access/settings.ts";
import type { RunEvent } from "../../engine/events.ts";
import type { Host } from "../../engine/kind.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import { asNumber, type JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import {
  ANYTHING,
  BOOLEAN,
  COUNT,
  DURATION,
  either,
  listOf,
  mapOf,
  matching,
  STRING,
  settings,
  TEXT,
} from "../../expressions/shapes.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Command } from "../commands.ts";
import type { Flow } from "../compile/load.ts";
import { checkShape } from "../read/check-shape.ts";
import { readDocument } from "../read/document.ts";
import type { Field } from "../read/field.ts";
import type { Source } from "../read/source.ts";
import { completed, prepareStart, type Start, skippedBy } from "../start.ts";
import { type Fired, TRIGGER_MEMBERS } from "../values/fired.ts";
import type { SettingSource } from "../values/settings.ts";
import { parseTimeMs } from "../verbs/delay.ts";
import { checkExpectation, EXPECTATION } from "./expectation.ts";
import { readFiles } from "./files.ts";
import { type ExpectedInputs, readExpectedInputs } from "./inputs.ts";
import { MOCKS, type Mocks, readMocks } from "./mocks.ts";
import type { TaskTable } from "./task-table.ts";

export const DEFAULT_START_MS = Date.UTC(2030, 0, 1);
const ANCHOR = 'a duration since the start, or a map with "task"';
const MOMENT = either(ANCHOR, DURATION, settings({ task: STRING }, { attempt: COUNT, after: DURATION }));
const CASE = settings(
  { name: TEXT },
  {
    trigger: STRING,
    inputs: mapOf(ANYTHING),
    settings: mapOf(TEXT),
    start: STRING,
    due: STRING,
    fired: mapOf(ANYTHING),
    run_id: matching(/^[\da-f]{8}-[\da-f]{4}-7000-8000-[\da-f]{12}$/, "a run's whole id"),
    agents: mapOf(mapOf(TEXT)),
    mocks: MOCKS,
    signals: listOf(settings({ name: TEXT }, { data: ANYTHING, at: MOMENT })),
    cancel: either(ANCHOR, DURATION, settings({ at: MOMENT }, { force: BOOLEAN, reason: TEXT })),
    expect: EXPECTATION,
  },
);
const FILE = settings({ cases: listOf(CASE, 1) }, { flow: STRING });

/** What comes from outside, so long after an attempt is made. That is named as "TASK N", or "" for the start. */
type Cue = { event: RunEvent; after: string; afterMs: number };

/** If the trigger's `if` or `match` skips the case's event, there is no run to play. */
type Opening = Start & { skippedBy?: string };

export interface TestCase extends Opening {
  name: string;
  field: Field;
  startMs: number;
  fired: Fired;
  runId: string | undefined;
  agents: Host[];
  /** Also for the flows that it calls. */
  given: SettingSource;
  mocks: Mocks;
  cues: Cue[];
  expect: Field | undefined;
  expectedInputs: ExpectedInputs;
}

/** The file's fields. Its mistakes are reported to the source. */
export function readTestFile(source: Source, limits: Limits): Field | undefined {
  const root = readDocument(source, limits);
  if (root) checkShape(root, FILE, "A test file");
  return root;
}

/** Reads the cases, and reports what in them does not fit the flow. Load the sandbox first, if the flow needs it. */
export function readCases(root: Field, flow: Flow, tasks: TaskTable, limits: Limits): TestCase[] {
  return (root.get("cases")?.items ?? []).map((field) => {
    checkExpectation(field.get("expect"), tasks);
    const dueAt = readTime(field.get("due"));
    const startMs = readTime(field.get("start")) ?? dueAt ?? DEFAULT_START_MS;
    const fired = completed(flow, field.get("trigger")?.text, { dueAt, facts: readFacts(field.get("fired")) });
    return {
      name: field.get("name")?.text ?? "",
      field,
      ...readStart(field, flow, fired, startMs, limits),
      startMs,
      fired,
      given: readSettings(field),
      runId: field.get("run_id")?.text,
      agents: (field.get("agents")?.pairs() ?? []).map(([name, labels]) => ({
        name,
        labels: Object.fromEntries(labels.pairs().map(([key, { text }]) => [key, text])),
      })),
      mocks: readMocks(field.get("mocks"), tasks),
      cues: readCues(field, tasks),
      expect: field.get("expect"),
      expectedInputs: readExpectedInputs(field.get("expect")?.get("inputs"), tasks),
    };
  });
}

function readSettings(test: Field): SettingSource {
  const given = (test.get("settings")?.pairs() ?? []).map(([name, { text }]) => ({ name, value: text }));
  return { get: (name) => valueIn(given, name), advise: () => 'Give it in the case, under "settings".' };
}

function readTime(field: Field | undefined): number | undefined {
  const timeMs = field && parseTimeMs(field.text);
  if (timeMs !== undefined && timeMs >= 0) return timeMs;
  field?.report("value.invalid", "This must be a time since 1970 with its zone, such as 2030-01-31T09:00:00Z.");
  return undefined;
}

function readFacts(field: Field | undefined): JsonObject | undefined {
  for (const [name, { key }] of field?.entries ?? [])
    if (!TRIGGER_MEMBERS.has(name)) key.reportUnknown("property", name, TRIGGER_MEMBERS);
  if (field?.form !== "map") return undefined;
  const [facts, email] = [field.value as JsonObject, field.get("email")];
  if (email?.form !== "map" || email.get("attachments")?.form === "list") return facts;
  // As in a mock's files, a text stands for the file that has it.
  const attachments = Object.values(readFiles(email.get("attachments")));
  return { ...facts, email: { ...(email.value as JsonObject), attachments } };
}

function readStart(field: Field, flow: Flow, fired: Fired, startMs: number, limits: Limits): Opening {
  const [named, inputs] = [field.get("trigger"), field.get("inputs")];
  const triggers = Object.keys(flow.triggers);
  const strangers = [...(inputs?.entries.values() ?? [])].filter(({ key }) => !Object.hasOwn(flow.inputs, key.text));
  for (const { key } of strangers) key.reportUnknown("input", key.text, Object.keys(flow.inputs));
  if (named && !triggers.includes(named.text)) named.reportUnknown("trigger", named.text, triggers);
  else if (strangers.length === 0 && !inputs?.isRejected) {
    const trigger = named?.text ?? (triggers.length === 1 ? triggers[0] : undefined);
    const input = inputs?.value as JsonObject | undefined;
    try {
      const [request, given] = [{ trigger, fired, input }, readSettings(field)];
      const rule = skippedBy(flow, request, given, startMs);
      if (rule) return { trigger: "", input: {}, skippedBy: rule };
      return prepareStart(flow, request, "manual", limits, given, startMs);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      (inputs ?? field).report("input.invalid", error.message.replaceAll("\n", " "));
    }
  }
  return { trigger: "", input: {} };
}

function readCues(test: Field, tasks: TaskTable): Cue[] {
  const cueAt = (moment: Field | undefined, event: RunEvent): Cue => {
    const task = moment?.get("task");
    if (task) tasks.checkOwn(task);
    const after = task ? `${task.text} ${asNumber(moment?.get("attempt")?.value) ?? 1}` : "";
    return { event, after, afterMs: parseDurationMs(moment?.main("after").text) ?? 0 };
  };
  const signals = (test.get("signals")?.items ?? []).map((signal) => {
    const command: Command = { op: "signal", name: signal.main("name").text, data: signal.get("data")?.value ?? {} };
    return cueAt(signal.get("at"), { type: "control", command });
  });
  const cancel = test.get("cancel");
  if (!cancel) return signals;
  const [reason, force] = [cancel.get("reason")?.text ?? "Canceled by the test", cancel.get("force")?.value === true];
  return [...signals, cueAt(cancel.main("at"), { type: "cancel", reason, force })];
}
