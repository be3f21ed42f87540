import type { Step } from "../../../engine/events.ts";
import { attemptId, parseAttemptId, runId } from "../../../engine/ids.ts";
import { type Attempt, hasEnded, type Launch } from "../../../engine/run.ts";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../../../expressions/json.ts";
import type { Limits } from "../../../expressions/limits.ts";
import { loadSandbox } from "../../../expressions/sandbox.ts";
import { Refusal } from "../../../runtime/refusal.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import { Rehearsal } from "../../../service/runs/rehearsal.ts";
import type { Executor } from "../../../tasks/executor.ts";
import { bind, withTemplate } from "../../bind.ts";
import { API_TRIGGER } from "../../graph/diagram.ts";
import { inputProblem } from "../../json-schema.ts";
import { isLlmType } from "../../llm/provider.ts";
import { CONDUCTOR } from "../../rows/extra.ts";
import type { Surroundings } from "../../rows/node.ts";
import { Rows } from "../../rows/rows.ts";
import type { WorkflowDef } from "../../schemas/definitions.ts";
import { type Comparison, compare } from "./compare.ts";
import { PacedGraph } from "./paced-graph.ts";
import { firstVariables, obstacleIn, type RecordedRow, type Recording } from "./recording.ts";
import { recordedAnswer } from "./results.ts";
import { checkScript } from "./scripts.ts";
import { Timeline } from "./timeline.ts";
import type { Mismatch } from "./values.ts";

/** Far more than a row takes, so that only a run which goes its own way for good runs out. */
const STEPS_PER_ROW = 20;
const SPARE_STEPS = 200;
const BATON_ID = /[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}/g;

/** What the replays of one server's runs share. */
export interface Stage {
  limits: Limits;
  /** That server's `workflow.env`. */
  env: JsonObject;
  workflows: readonly WorkflowDef[];
  /** Those of scripts and queries. Nothing else is run. */
  executors: ReadonlyMap<string, Executor>;
}

/** Plays a recorded run through the engine. Its sub-workflows are results like any other, and runs of their own. */
export async function replay(run: Recording, stage: Stage): Promise<Comparison> {
  const reason = obstacleIn(run);
  if (reason) return { result: "skipped", reason };
  const { limits } = stage;
  await loadSandbox(limits);
  const timeline = new Timeline(run);
  const surroundings = surroundingsOf(timeline, stage);
  const { variables, isGuess } = firstVariables(run, stage.workflows);
  const def = bind({ ...run.workflowDefinition, variables }, surroundings);
  const id = runId(run.createTime, "0".repeat(12));
  const ids = new Map([[id, run.workflowId]]);
  const scripts = new Map<RecordedRow, Mismatch[]>();
  const answered = new Set<number>();
  const rowsOf = ({ graph, run }: RunSnapshot): Rows => new Rows(graph, run);
  const withRecordedIds = (value: Json): Json =>
    parseJson(stringifyJson(value).replace(BATON_ID, (own) => ids.get(own) ?? own));

  function noteIds(live: RunSnapshot, step: Step): void {
    for (const after of step.attempts) {
      const row = timeline.rowOf(rowsOf(live), after);
      if (row) ids.set(attemptId(id, after.seq), row.taskId);
      if (row?.subWorkflowId && after.child) ids.set(after.child, row.subWorkflowId);
    }
  }

  const checked = (executor: Executor): Executor => ({
    ...executor,
    async run(input, signal, context) {
      const own = await executor.run(withRecordedIds(input), signal, context);
      const live = rehearsal.live(id);
      const attempt = live.run.attempt(parseAttemptId(context.attemptId)?.attempt ?? 0);
      const row = attempt && timeline.rowOf(rowsOf(live), attempt);
      if (!row) return own;
      const { outcome, found } = checkScript(row, own);
      scripts.set(row, found);
      return outcome;
    },
  });

  const rehearsal: Rehearsal = new Rehearsal({
    id,
    startMs: run.createTime,
    maxSteps: run.tasks.length * STEPS_PER_ROW + SPARE_STEPS,
    signal: new AbortController().signal,
    executors: new Map([...stage.executors].map(([name, executor]) => [name, checked(executor)])),
    isMocked: (_, attempt) => attempt.child !== undefined,
    find: () => Promise.reject(new Error("A replay starts no other run")),
    onStep: noteIds,
    answer(live, attempt) {
      if (answered.has(attempt.seq)) return [];
      answered.add(attempt.seq);
      return recordedAnswer(timeline, live, attempt, rehearsal.nowMs);
    },
  });

  const launch = launchOf(run, def);
  const refusal = inputProblem(def, launch.input, limits);
  if (refusal) return { result: "differs", differences: [{ what: "start", conductor: "accepted", baton: refusal }] };
  await rehearsal.play({ launch, graph: new PacedGraph(def, surroundings, timeline) }).catch((error: unknown) => {
    // Out of steps: the rows so far show where it went its own way.
    if (!(error instanceof Refusal)) throw error;
  });
  const comparison = compare({ rows: rowsOf(rehearsal.live(id)), timeline, scripts, withRecordedIds });
  return comparison.result === "differs" && isGuess && stringifyJson(def).includes("workflow.variables")
    ? { result: "skipped", reason: "Conductor wrote over the variables that it began with" }
    : comparison;
}

function launchOf({ input, correlationId, taskToDomain }: Recording, def: WorkflowDef): Launch {
  return {
    dialect: CONDUCTOR,
    definition: "",
    flow: def.name,
    flowVersion: def.version,
    trigger: API_TRIGGER,
    input: withTemplate(input, def.inputTemplate),
    extra: { ...(correlationId !== undefined && { correlationId }), taskToDomain },
  };
}

/** The server as it was while the run went, as far as the rows tell. */
function surroundingsOf(timeline: Timeline, { limits, env, workflows }: Stage): Surroundings {
  const { run } = timeline;
  const { workflowId, parentWorkflowId = null, parentWorkflowTaskId = null } = run;
  const taskDefs = new Map(run.tasks.map(({ taskDefinition: def }) => [def?.name, def]));
  const versions = new Map(run.tasks.map(({ inputData }) => [inputData.subWorkflowName, inputData.subWorkflowVersion]));
  return {
    limits,
    env,
    taskDef: (name) => taskDefs.get(name),
    modules: new Set(),
    // Conductor's AI module names a row by its type. Recorded results still stand in for the model.
    hasProvider: () => run.tasks.some(({ taskType, taskDefName }) => isLlmType(taskType) && taskDefName === taskType),
    lastPolledAt: () => undefined,
    workflow(name, given) {
      const version = given ?? (Number(versions.get(name)) || undefined);
      const known = workflows.findLast((def) => def.name === name && def.version === (version ?? def.version));
      // It may have been deleted since. Only its version and template are read.
      return known ?? { ...run.workflowDefinition, name, version: version ?? 1, inputTemplate: {} };
    },
    recorded: (rows, attempt) =>
      attempt
        ? factsOf(attempt, timeline.rowOf(rows, attempt))
        : { workflowId, parentWorkflowId, parentWorkflowTaskId },
  };

  function factsOf({ status }: Attempt, row: RecordedRow | undefined): JsonObject {
    if (!row) return {};
    const { taskId, scheduledTime, startTime, endTime, pollCount, callbackAfterSeconds } = row;
    const { workerId = null, reasonForIncompletion = null } = row;
    const atEnd = { endTime, pollCount, callbackAfterSeconds, workerId, reasonForIncompletion };
    return {
      taskId,
      workflowInstanceId: workflowId,
      scheduledTime,
      ...(status !== "waiting" && status !== "queued" && { startTime }),
      ...(hasEnded(status) && atEnd),
    };
  }
}
