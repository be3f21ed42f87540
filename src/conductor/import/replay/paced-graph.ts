import type { Deadline, Kind, StepContext } from "../../../engine/kind.ts";
import { type Attempt, hasEnded, type RunHead } from "../../../engine/run.ts";
import type { RunView } from "../../../engine/state.ts";
import { isObject, type Json } from "../../../expressions/json.ts";
import { WorkflowGraph } from "../../graph/workflow-graph.ts";
import type { Surroundings, TaskNode } from "../../rows/node.ts";
import { taskDeadline } from "../../rows/policies.ts";
import { Rows } from "../../rows/rows.ts";
import type { WorkflowDef } from "../../schemas/definitions.ts";
import type { RecordedRow } from "./recording.ts";
import type { Timeline } from "./timeline.ts";

/**
 * Conductor notices a finished JOIN, the end of a WAIT and a timeout only when it next looks. This graph is as late as
 * it was, so that parallel branches meet in the recorded order. It holds decisions back, and makes none.
 */
export class PacedGraph extends WorkflowGraph {
  private readonly paced = new WeakMap<TaskNode, TaskNode>();

  constructor(
    def: WorkflowDef,
    surroundings: Surroundings,
    private readonly timeline: Timeline,
  ) {
    super(def, surroundings);
  }

  override nodeOf(attempt: Attempt, run: RunView): TaskNode {
    const node = super.nodeOf(attempt, run) as TaskNode;
    const paced = this.paced.get(node) ?? {
      ...node,
      kind: this.kindOf(node),
      deadline: (open, view) => this.deadlineOf(node, open, view),
    };
    this.paced.set(node, paced);
    return paced;
  }

  override deadline(head: RunHead): Deadline | undefined {
    const { run, endMs } = this.timeline;
    return notBefore(super.deadline(head), run.status === "TIMED_OUT" ? endMs : 0);
  }

  private recorded(attempt: Attempt, run: RunView): RecordedRow | undefined {
    return this.timeline.rowOf(new Rows(this, run), attempt);
  }

  private deadlineOf({ task: { taskDefinition: def } }: TaskNode, open: Attempt, run: RunView): Deadline | undefined {
    const row = this.recorded(open, run);
    if (!def || !row) return undefined;
    // A recording has no heartbeats, so only Conductor knows whether a worker fell silent.
    const fellSilent = row.status === "TIMED_OUT" && row.reasonForIncompletion?.startsWith("responseTimeout");
    const deadline = taskDeadline(fellSilent ? def : { ...def, responseTimeoutSeconds: 0 }, open, run);
    // A worker may have left an output before it timed out.
    if (deadline && row.status === "TIMED_OUT") deadline.outcome.output = row.outputData;
    const wasEnded = ["TIMED_OUT", "CANCELED", "COMPLETED_WITH_ERRORS"].includes(row.status);
    return notBefore(deadline, wasEnded ? (this.timeline.turnOf(row) ?? this.timeline.endMs) + 1 : 0);
  }

  private kindOf({ task, kind }: TaskNode): Kind {
    if (task.type === "WAIT") {
      const enter: Kind["enter"] = (step, wait) => {
        kind.enter(step, wait);
        step.update(wait, { dueAt: undefined });
      };
      return { ...kind, enter };
    }
    if (task.type !== "JOIN") return kind;
    const inTurn = (step: StepContext, join: Attempt, check: () => void): void => {
      const row = this.recorded(join, step);
      const atMs = row ? (this.timeline.turnOf(row) ?? this.timeline.endMs + 1) : 0;
      if (step.nowMs < atMs) step.update(join, { dueAt: atMs });
      else check();
      if (row && hasEnded(join.status)) step.update(join, { output: orderAsRecorded(join, row) });
    };
    return {
      ...kind,
      enter: (step, join) => inTurn(step, join, () => kind.enter(step, join)),
      resume: (step, join, cue) => inTurn(step, join, () => kind.resume?.(step, join, cue)),
    };
  }
}

function notBefore(deadline: Deadline | undefined, atMs: number): Deadline | undefined {
  return deadline && { ...deadline, atMs: Math.max(deadline.atMs, atMs) };
}

/** The order of a JOIN's keys shows inside text, and on Conductor it is a matter of when the JOIN polled. */
function orderAsRecorded(join: Attempt, { outputData }: RecordedRow): Json {
  if (!isObject(join.output)) return join.output;
  const places = new Map(Object.keys(outputData).map((key, place) => [key, place]));
  const placeOf = ([key]: [string, unknown]): number => places.get(key) ?? places.size;
  return Object.fromEntries(Object.entries(join.output).sort((a, b) => placeOf(a) - placeOf(b)));
}
