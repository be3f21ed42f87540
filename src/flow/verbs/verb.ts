import type { Deadline, Keeping, Kind, Node } from "../../engine/kind.ts";
import { instantKind } from "../../engine/kinds/instant.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Keys, Shape } from "../../expressions/shapes.ts";
import type { Release } from "../../tasks/release.ts";
import type { Body } from "../model.ts";
import type { Field } from "../read/field.ts";
import type { AgentGroup } from "../values/group-agent.ts";
import type { Values } from "../values/values.ts";
import type { RetryPolicy } from "./retry-policy.ts";

/** Stands in for a verb, or a container's tasks, that were reported as a mistake. */
export const MISTAKEN = instantKind(() => ({ status: "failed" }));

export interface Verb {
  /** The schema of the verb's value, given that of a task inside it. */
  shape(task: Shape): Shape;
  /** Its settings go to an executor or a worker, so they may name secrets. */
  takesSecrets?: boolean;
  /** The optional keys that stand beside it in a task. */
  beside?(): Keys;
  /** Set for a container, whose setting has `tasks` and `edges`. `item` is what their expressions call the item. */
  inside?(setting: Field): { item?: string };
  /** For a container that chooses one agent for the commands inside it. */
  agentGroup?(setting: Field, values: Values): AgentGroup | undefined;
  /** Also called when the shape was wrong, to find the other mistakes. What it returns then is never run. */
  compile(setting: Field, context: Context, task: Field, name: string): Behaviour;
}

export interface Context {
  readonly values: Values;
  readonly folder: string | undefined;
  /** Set if the folder is reached through a link. */
  readonly release?: () => Release;
  /** Set if the flow lists files: the hash of their list. */
  readonly flowFiles?: () => string;
  /** Collects the names of the flows that are called. */
  readonly calls: Set<string>;
  /** Collects the verbs of the tasks that have `secret: true`. */
  readonly secretVerbs: Set<string | undefined>;
  /** For a container: the tasks inside it. */
  readonly body?: Body;
  /** The nearest group with `agent` that the task is in. */
  readonly agentGroup?: AgentGroup;
}

export interface Behaviour {
  kind: Kind;
  joins?: string;
  /** The attempts that a copy makes inside itself. */
  halves?: Node[];
  /** Has the run that it called carry out its undos. */
  undoCalled?: Node;
  /** Set if a success of it can be kept, in place of doing the same again. */
  asksSame?: Keeping["asksSame"];
  reportsFailure?: boolean;
  /** Applies beside the task's `timeout`. */
  leaseMs?: number;
  deadline?(open: Attempt): Deadline | undefined;
  /** For a verb that does not count every failure against the task's `retry`. */
  retry?(failed: Attempt, policy: RetryPolicy): number | undefined;
}
