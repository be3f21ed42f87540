import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import { type Json, type JsonObject, member } from "../../../expressions/json.ts";
import type { WorkflowDef } from "../../schemas/definitions.ts";
import { flag, int, listOf, long, mapOf, model, payload, readShape, text, texts } from "../../schemas/fields.ts";
import { taskDefShape, workflowDefShape } from "../../schemas/shapes.ts";

const externalPaths = {
  externalInputPayloadStoragePath: text.optional(),
  externalOutputPayloadStoragePath: text.optional(),
};

const rowShape = model({
  taskId: text,
  taskType: text,
  taskDefName: text.optional(),
  referenceTaskName: text,
  status: text,
  seq: int.default(0),
  retryCount: int.default(0),
  pollCount: int.default(0),
  retried: flag.default(false),
  executed: flag.default(false),
  inputData: payload.default({}),
  outputData: payload.default({}),
  reasonForIncompletion: text.optional(),
  workerId: text.optional(),
  subWorkflowId: text.optional(),
  scheduledTime: long.default(0),
  startTime: long.default(0),
  endTime: long.default(0),
  callbackAfterSeconds: long.default(0),
  taskDefinition: taskDefShape.optional(),
  ...externalPaths,
});

const recordingShape = model({
  workflowId: text,
  status: text,
  workflowDefinition: workflowDefShape,
  tasks: listOf(rowShape).default([]),
  input: payload.default({}),
  output: payload.default({}),
  variables: payload.default({}),
  correlationId: text.optional(),
  taskToDomain: mapOf(text).default({}),
  parentWorkflowId: text.optional(),
  parentWorkflowTaskId: text.optional(),
  reasonForIncompletion: text.default(""),
  failedReferenceTaskNames: texts.default([]),
  reRunFromWorkflowId: text.optional(),
  createTime: long,
  endTime: long.default(0),
  lastRetriedTime: long.default(0),
  ...externalPaths,
});

export type RecordedRow = z.output<typeof rowShape>;
/** A run as Conductor gives it, with the definition that it ran. */
export type Recording = z.output<typeof recordingShape>;

export const END_STATUSES = ["COMPLETED", "FAILED", "TIMED_OUT", "TERMINATED"];

export function readRecording(json: Json): Recording {
  return readShape(recordingShape, json);
}

/** What a row is called on both servers. */
export function rowName({
  referenceTaskName,
  retryCount,
}: Pick<RecordedRow, "referenceTaskName" | "retryCount">): string {
  return retryCount > 0 ? `${referenceTaskName} (try ${retryCount + 1})` : referenceTaskName;
}

export function isBlamed({ reasonForIncompletion }: Recording, row: RecordedRow): boolean {
  return reasonForIncompletion.startsWith(`Task ${row.taskId} failed`);
}

/** Why the rows do not tell all that happened to a run, if they do not. */
export function obstacleIn(run: Recording): string | undefined {
  const { status, tasks } = run;
  if (!END_STATUSES.includes(status)) return "It has not ended";
  if (run.lastRetriedTime > 0) return "It was retried by hand, or paused and resumed";
  const isOwnEnd = (row: RecordedRow): boolean =>
    isBlamed(run, row) || (row.taskType === "TERMINATE" && row.inputData.terminationStatus === "TERMINATED");
  if (status === "TERMINATED" && !tasks.some(isOwnEnd)) return "It was terminated from outside";
  if (run.reasonForIncompletion.startsWith("Error scheduling tasks")) return "Conductor's own store or queue failed it";
  if (tasks.some((row) => row.status === "SKIPPED")) return "A task was skipped by hand";
  const names = new Set(tasks.filter((row) => row.status !== "COMPLETED").map((row) => row.referenceTaskName));
  if (run.reRunFromWorkflowId || run.failedReferenceTaskNames.some((name) => !names.has(name)))
    return "It was restarted or rerun";
  if (tasks.some((row) => row.seq > tasks.length)) return "Some of its rows were deleted, as keepLastN does";
  if ([run, ...tasks].some((each) => each.externalInputPayloadStoragePath || each.externalOutputPayloadStoragePath))
    return "It has payloads in external storage";
  return undefined;
}

/**
 * Until a run first waits, Conductor writes its variables into the run's copy of the definition too. The registered
 * definition still has those that it began with. Without one, they are guessed to have been unset.
 */
export function firstVariables(
  { workflowDefinition: { name, version, variables }, tasks }: Recording,
  workflows: readonly WorkflowDef[],
): { variables: JsonObject; isGuess: boolean } {
  const settings = tasks.filter(({ taskType }) => taskType === "SET_VARIABLE").map(({ inputData }) => inputData);
  const registered = workflows.find((def) => def.name === name && def.version === version);
  let isGuess = false;
  const entries = Object.entries(variables).flatMap(([key, value]) => {
    if (!settings.some((setting) => isDeepStrictEqual(member(setting, key), value))) return [[key, value]];
    isGuess ||= !registered;
    const first = member(registered?.variables, key);
    return first === undefined ? [] : [[key, first]];
  });
  return { variables: Object.fromEntries(entries), isGuess };
}
