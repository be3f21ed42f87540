import type { Deadline, Edge, Graph } from "../../engine/graph.ts";
import type { Attempt, Outcome, RunHead, Token } from "../../engine/run.ts";
import type { RunView } from "../../engine/state.ts";
import type { Turn } from "../../engine/turn.ts";
import type { JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { compileParameters, type Roots } from "../paths/parameters.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { typeOf } from "../tasks/types.ts";
import { compileTasks } from "./compile.ts";
import type { NodeTable, Surroundings, TaskNode } from "./node.ts";
import { rootsOf } from "./roots.ts";
import { Rows } from "./rows.ts";

/** A workflow definition, with its task definitions bound, as the engine runs it. */
export class WorkflowGraph implements Graph {
  readonly def: WorkflowDef;
  readonly limits: Limits;
  readonly nodes: NodeTable;
  private readonly surroundings: Surroundings;
  private readonly entry: Edge[];
  private readonly outputParameters: ((roots: Roots) => JsonObject) | undefined;

  constructor(def: WorkflowDef, surroundings: Surroundings) {
    const { first, nodes } = compileTasks(def.tasks, { surroundings, typeOf });
    this.def = def;
    this.limits = surroundings.limits;
    this.nodes = nodes;
    this.surroundings = surroundings;
    this.entry = first ? [{ on: "succeeded", to: first }] : [];
    this.outputParameters =
      Object.keys(def.outputParameters).length > 0 ? compileParameters(def.outputParameters) : undefined;
  }

  edgesFrom(): Edge[] {
    return this.entry;
  }

  nodeOf(attempt: Attempt, run: RunView): TaskNode {
    const node = this.nodesAt(attempt.token, run).get(attempt.task);
    if (!node) throw new Error(`The definition has no task "${attempt.task}"`);
    return node;
  }

  /** The definition's nodes, or inside a branch of a dynamic fork those that the fork made. */
  private nodesAt(token: Token, run: RunView): NodeTable {
    const owner = run.attempt(token.split || token.parent);
    if (!owner) return this.nodes;
    const outer = this.nodesAt(owner.token, run);
    return outer.get(owner.task)?.behaviour.branchNodes?.(owner, token.branch) ?? outer;
  }

  vars(turn: Turn): JsonObject {
    return { ...this.def.variables, ...turn.head.vars };
  }

  deadline({ resumedAt, createdAt }: RunHead): Deadline | undefined {
    const { timeoutSeconds, timeoutPolicy } = this.def;
    if (timeoutSeconds <= 0 || timeoutPolicy !== "TIME_OUT_WF") return undefined;
    const error = `Workflow timed out after ${timeoutSeconds} seconds. Timeout policy configured to ${timeoutPolicy}`;
    return {
      atMs: (resumedAt ?? createdAt) + timeoutSeconds * 1000,
      outcome: { status: "failed", cause: "timeout", error, final: true },
    };
  }

  conclude(turn: Turn, proposed: Outcome): Outcome {
    // A run that ran out of tasks is complete, even if its last task was an optional one that failed.
    const outcome: Outcome = turn.hasTokens() || proposed.final ? proposed : { status: "succeeded" };
    return { ...outcome, output: this.output(turn, outcome) };
  }

  private output(turn: Turn, outcome: Outcome): JsonObject {
    const rows = new Rows(this, turn);
    const head = outcome.status === "succeeded" ? turn.head : { ...turn.head, stopping: { outcome, force: false } };
    if (this.outputParameters) return this.outputParameters(rootsOf(rows, this.surroundings, { head }));
    const last = turn.attempt(turn.lastSeq);
    return last ? rows.output(last) : {};
  }
}
