import type { Host } from "../engine/kind.ts";
import type { Outcome } from "../engine/run.ts";

/** With its `@`, a name fits where a server's id does. */
export const AGENT_NAME = /^\w[\w.-]{0,62}$/;
export const LABEL_NAME = /^\w[\w.-]{0,62}$/;
export const LABEL_VALUE = /^[\w.:/-]{1,63}$/;

export type Labels = Host["labels"];
/** One agent's name, or the labels that any agent must have. */
export type Selector = string | Labels;

export function selects(selector: Selector, { name, labels }: Host): boolean {
  return typeof selector === "string"
    ? selector === name
    : Object.entries(selector).every(([key, value]) => labels[key] === value);
}

export function labelsText(labels: Labels): string {
  return Object.entries(labels)
    .map((pair) => pair.join("="))
    .sort()
    .join(",");
}

export function describeSelector(selector: Selector): string {
  return typeof selector === "string"
    ? `the agent ${selector}`
    : `an agent with ${labelsText(selector) || "any labels"}`;
}

/** An attempt for an agent waits on a queue that says where it may run, such as `@db1 command` or `@role=db command`. */
export function onAgent(executor: string, selector: Selector | undefined): string {
  return selector === undefined
    ? executor
    : `@${typeof selector === "string" ? selector : labelsText(selector)} ${executor}`;
}

/** Undefined for an executor of the server's. */
export function placementOf(queue: string | undefined): { selector: Selector; executor: string } | undefined {
  if (!queue?.startsWith("@")) return undefined;
  const [where = "", executor = ""] = queue.slice(1).split(" ");
  const pairs = where
    .split(",")
    .filter(Boolean)
    .map((pair) => pair.split("="));
  return { selector: AGENT_NAME.test(where) ? where : Object.fromEntries(pairs), executor };
}

/** What an attempt has as its `server` while the agent with this id runs it. */
export function holderOf(agent: string): string {
  return `@${agent}`;
}

export function agentOf(holder: string | undefined): string | undefined {
  return holder?.startsWith("@") ? holder.slice(1) : undefined;
}

/** While the command may still be running, `retry` must not start it again. */
export function lostOutcome(reason: string, mayBeRunning: boolean): Outcome {
  return { status: "failed", cause: "lost", error: `${reason}: agent lost, outcome unknown`, final: mayBeRunning };
}
