import type { AttemptLabels, ControlContext, Graph, Publisher, RunLabels } from "../../engine/graph.ts";
import { attemptId, parseAttemptId } from "../../engine/ids.ts";
import type { Deadline, Edge, Node, StepContext } from "../../engine/kind.ts";
import { REMOVED } from "../../engine/migration/removed.ts";
import type { Outline } from "../../engine/outline.ts";
import type { Attempt, Outcome, RunHead, Token } from "../../engine/run.ts";
import { messageOf } from "../../engine/run-ending.ts";
import { timeUpAt } from "../../engine/standstills.ts";
import type { RunView } from "../../engine/state.ts";
import { clampTime } from "../../engine/wake-times.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { type Limits, payloadProblem } from "../../expressions/limits.ts";
import { schemaCheck } from "../json-schema.ts";
import { compileParameters, type Roots } from "../paths/parameters.ts";
import { extraOf } from "../rows/extra.ts";
import type { NodeTable, Surroundings } from "../rows/node.ts";
import { rootsOf } from "../rows/roots.ts";
import { failureReason, isRow, Rows, rowsOf, workflowStatus } from "../rows/rows.ts";
import { classifierOf, type WorkflowDef } from "../schemas/definitions.ts";
import { tasksIn } from "../schemas/walk.ts";
import { secretsNamedIn } from "../secrets.ts";
import { noteRoundsCutShort } from "../tasks/loop.ts";
import { compileTasks } from "./compile.ts";
import { type Command, control } from "./control.ts";
import { workflowExplainer } from "./explainer.ts";
import { startFailureWorkflow } from "./failure-workflow.ts";
import { outlineWorkflow } from "./outline.ts";
import { revived } from "./retry.ts";

/** A workflow definition, with its task definitions bound, as the engine runs it. */
export class WorkflowGraph implements Graph {
  readonly limits: Limits;
  readonly nodes: NodeTable;
  readonly secrets: string[] | undefined;
  readonly explainer = workflowExplainer(this);
  readonly revived = revived;
  private readonly entry: Edge[];
  private outlined: Outline | undefined;
  private readonly outputParameters: ((roots: Roots) => JsonObject) | undefined;

  constructor(
    readonly def: WorkflowDef,
    private readonly surroundings: Surroundings,
    private readonly listeners?: { publisherOf(graph: WorkflowGraph): Publisher | undefined },
  ) {
    const refsOfType = (type: string): string[] =>
      [...tasksIn(def.tasks)].filter((task) => task.type === type).map((task) => task.taskReferenceName);
    const { first, nodes } = compileTasks(def.tasks, { surroundings, refsOfType });
    this.limits = surroundings.limits;
    this.nodes = nodes;
    const secrets = secretsNamedIn(def);
    this.secrets = secrets.length > 0 ? secrets : undefined;
    this.entry = first ? [{ on: "succeeded", to: first }] : [];
    this.outputParameters =
      Object.keys(def.outputParameters).length > 0 ? compileParameters(def.outputParameters) : undefined;
  }

  edgesFrom(): Edge[] {
    return this.entry;
  }

  nodeOf(attempt: Attempt, run: RunView): Node {
    const node = this.nodesAt(attempt.token, run).get(attempt.task);
    if (node) return node;
    if (run.head.migrations) return { name: attempt.task, kind: REMOVED, edges: [] };
    throw new Error(`The definition has no task "${attempt.task}"`);
  }

  /** The definition's nodes, or inside a branch of a dynamic fork those that the fork made. */
  private nodesAt(token: Token, run: RunView): NodeTable {
    const owner = run.around(token);
    if (!owner) return this.nodes;
    const outer = this.nodesAt(owner.token, run);
    if (owner.replaced) return outer;
    return outer.get(owner.task)?.behaviour.branchNodes?.(owner, token.branch) ?? outer;
  }

  vars(step: StepContext): JsonObject {
    return { ...this.def.variables, ...step.head.vars };
  }

  carryVars(step: StepContext): void {
    step.setVars(this.vars(step));
  }

  outline(): Outline {
    this.outlined ??= outlineWorkflow(this.def);
    return this.outlined;
  }

  deadline(head: RunHead): Deadline | undefined {
    const { status, resumedAt, createdAt } = head;
    const { timeoutSeconds, timeoutPolicy } = this.def;
    // Resuming starts the clock anew, so it cannot run out during a pause.
    if (timeoutSeconds <= 0 || timeoutPolicy !== "TIME_OUT_WF" || status === "paused") return undefined;
    const atMs = timeUpAt(head, resumedAt ?? createdAt, timeoutSeconds * 1000);
    if (atMs === undefined) return undefined;
    const error = `Workflow timed out after ${timeoutSeconds} seconds. Timeout policy configured to ${timeoutPolicy}`;
    return {
      atMs: clampTime(atMs),
      outcome: { status: "failed", cause: "timeout", error, final: true },
    };
  }

  control(step: ControlContext, command: JsonObject): void {
    control(step, command as Command);
  }

  publisher(): Publisher | undefined {
    return this.listeners?.publisherOf(this);
  }

  labelRun(head: RunHead): RunLabels {
    return {
      status: workflowStatus(head),
      reference: extraOf(head).correlationId,
      category: classifierOf(this.def),
      hasSecrets: this.secrets !== undefined,
    };
  }

  labelAttempt(attempt: Attempt, run: RunView): AttemptLabels | undefined {
    if (!isRow(attempt)) return undefined;
    const rows = new Rows(this, run);
    return { status: rows.status(attempt), type: rows.taskType(attempt), name: rows.taskDefName(attempt) };
  }

  conclude(step: StepContext, proposed: Outcome): Outcome {
    const rows = rowsOf(step);
    // A run that ran out of tasks is complete, even if its last task was an optional one that failed.
    const isDecided = proposed.final || step.hasTokens() || step.head.lock?.stage === "wanted";
    const reached: Outcome = isDecided ? proposed : { status: "succeeded" };
    // Only a TERMINATE task brings an output, and it cannot hide a permissive task's failure.
    const outcome = reached.status === "succeeded" || reached.output ? (permissiveFailure(rows) ?? reached) : reached;
    noteRoundsCutShort(step, step.attempt(parseAttemptId(extraOf(step.head).failedTaskId ?? "")?.attempt ?? 0));
    const read = (): Json => reached.output ?? this.output(rows, outcome);
    if (outcome.status !== "succeeded") return this.withOutput(outcome, read);
    const output = read();
    const error = schemaCheck("output", this.def)?.(output, this.limits);
    return error ? { status: "failed", error, final: true, output } : { ...outcome, output };
  }

  /** An output that is over a limit must not hide why the run ends, nor hold back its failure workflow. */
  private withOutput(outcome: Outcome, read: () => Json): Outcome {
    let problem: string | undefined;
    try {
      const output = read();
      problem = payloadProblem("The run's output", output, this.limits);
      if (!problem) return { ...outcome, output };
    } catch (error) {
      problem = messageOf(error);
    }
    return { ...outcome, output: {}, error: [outcome.error, problem].filter(Boolean).join(". ") };
  }

  private output(rows: Rows, outcome: Outcome): JsonObject {
    const { run } = rows;
    const last = run.allAttempts().findLast(isRow);
    if (!last || !this.outputParameters) return last ? rows.output(last) : {};
    const head = outcome.status === "succeeded" ? run.head : { ...run.head, stopping: { outcome, force: false } };
    return this.outputParameters(rootsOf(rows, this.surroundings, { head }));
  }

  extraForCallers(head: RunHead): JsonObject | undefined {
    const { quotedPaths } = extraOf(head);
    return quotedPaths && { quotedPaths };
  }

  ended(step: StepContext, outcome: Outcome): void {
    // An operator's terminate is not `final`, and starts nothing.
    if (outcome.status !== "succeeded" && outcome.final) startFailureWorkflow(step, this.def, this.surroundings);
  }
}

function permissiveFailure(rows: Rows): Outcome | undefined {
  const failed = rows.run.allAttempts().filter((row) => rows.hasFailedForGood(row));
  const reasons = failed.map((row) => failureReason(attemptId(rows.run.head.id, row.seq), rows.status(row), row.error));
  return failed.length > 0 ? { status: "failed", error: reasons.join(". "), final: true } : undefined;
}
