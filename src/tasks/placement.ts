import type { Host } from "../engine/kind.ts";
import type { Outcome } from "../engine/run.ts";

/** With its `@`, a name fits where a server's id does. */
export const AGENT_NAME = /^\w[\w.-]{0,62}$/;
export const LABEL_NAME = /^\w[\w.-]{0,62}$/;
export const LABEL_VALUE = /^[\w.:/-]{1,63}$/;

export const USER_NAME = /^[A-Za-z_][\w.@-]{0,31}$/;
/** The store would shorten a longer one. */
const MAX_QUEUE_LENGTH = 190;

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

/** What else decides among the agents that have the labels. */
interface Preference {
  /** Those that the agent should allow. */
  users: string[];
  /** The agent is chosen for a whole group, and so by its load. */
  isForGroup: boolean;
}

export interface Placement extends Preference {
  selector: Selector;
  executor: string;
}

/**
 * An attempt for an agent waits on a queue that says where it may run, such as `@db1 command`, `@role=db command` or,
 * with a preference, `@role=db command group:postgres`.
 */
export function onAgent(
  executor: string,
  selector: Selector | undefined,
  { users = [], isForGroup = false }: Partial<Preference> = {},
): string {
  if (selector === undefined) return executor;
  if (typeof selector === "string") return `@${selector} ${executor}`;
  const preference = isForGroup || users.length > 0 ? ` ${isForGroup ? "group" : "one"}:${users.toSorted()}` : "";
  const queue = `@${labelsText(selector)} ${executor}${preference}`;
  if (queue.length <= MAX_QUEUE_LENGTH) return queue;
  throw new RangeError(`The labels ${labelsText(selector)} and the users ${users.join(", ")} are too long together`);
}

/** For the commands of a group that has its agent. Unlike others, they do not wait for an agent that is lost. */
export function onChosenAgent(name: string): string {
  return `${onAgent("command", name)} chosen`;
}

/** Undefined for an executor of the server's. */
export function placementOf(queue: string | undefined): Placement | undefined {
  if (!queue?.startsWith("@")) return undefined;
  const [where = "", executor = "", preference = ""] = queue.slice(1).split(" ");
  const [chosenFor, users] = preference.split(":");
  const pairs = where
    .split(",")
    .filter(Boolean)
    .map((pair) => pair.split("="));
  const selector = AGENT_NAME.test(where) ? where : Object.fromEntries(pairs);
  return { selector, executor, users: users ? users.split(",") : [], isForGroup: chosenFor === "group" };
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
