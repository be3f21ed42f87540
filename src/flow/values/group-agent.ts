import type { Evaluate, Kind, StepContext, StepView } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import { type Attempt, newJob, type Token } from "../../engine/run.ts";
import { hasTryLeft } from "../../engine/takeover.ts";
import { onChosenAgent, placementOf, type Selector, selects } from "../../tasks/placement.ts";
import type { Field } from "../read/field.ts";

// A group's commands wait on the queue of its labels until an agent claims one. The group then keeps that agent's name,
// and its other commands move to that agent's queue when they are next entered or claimed.

/** A group with `agent`, as the tasks inside it are compiled. */
export interface AgentGroup {
  field: Field;
  selector: Evaluate<Selector>;
  /** The item that the group is in, whose folder its commands share. */
  item: Evaluate<string | null>;
  /** Collects the users that its commands name. */
  users: Set<string>;
}

/** A group keeps its agent. A command keeps that too, and the queue that it had before any was chosen. */
const CHOICE = new KindState<{ chosenAgent?: string; askedQueue?: string }>({});
/** For a test that makes up no agent with the labels. */
const MADE_UP_AGENT = "agent";

export const chosenAgent = (attempt: Attempt): string | undefined => CHOICE.of(attempt).chosenAgent;

/** Set for a command that runs on its group's agent. */
export const askedQueue = (attempt: Attempt): string | undefined => CHOICE.of(attempt).askedQueue;

/** The nearest one with `agent`. Its own `finally` and `undo` count as inside it. */
function groupAround(step: StepView, { parent }: Token): Attempt | undefined {
  const around = step.attempt(parent);
  return !around || step.nodeOf(around).kind.keepsAgent ? around : groupAround(step, around.token);
}

/** For a command, evaluates a setting that is written on its group. */
export function atGroup<T>(evaluate: Evaluate<T>): Evaluate<T> {
  return (step, token) => evaluate(step, groupAround(step, token)?.token ?? token);
}

export function groupsAgent(step: StepView, { token }: Pick<Attempt, "token">): string | undefined {
  const group = groupAround(step, token);
  return group && chosenAgent(group);
}

/** Returns false if the command's group has another agent already. */
function choose(step: StepContext, command: Attempt, agent: string): boolean {
  const group = groupAround(step, command.token);
  if (group && chosenAgent(group) === undefined) CHOICE.set(step, group, { chosenAgent: agent });
  if ((groupsAgent(step, command) ?? agent) !== agent) return false;
  CHOICE.set(step, command, { chosenAgent: agent });
  return true;
}

function moveToGroupsAgent(step: StepContext, command: Attempt): void {
  const agent = groupsAgent(step, command);
  if (agent !== undefined) step.update(command, { job: newJob({ executor: onChosenAgent(agent) }) });
}

/** In a test, no real agent claims the command. */
function madeUpAgent(step: StepView, { job }: Attempt): string {
  const { selector = {} } = placementOf(job?.executor) ?? {};
  if (typeof selector === "string") return selector;
  return step.hosts().find((host) => selects(selector, host))?.name ?? MADE_UP_AGENT;
}

/** Takes the kind of a command that waits on the queue of its group's labels. */
export function onGroupsAgent(kind: Kind): Kind {
  return {
    ...kind,
    prepare(step, command) {
      kind.prepare?.(step, command);
      CHOICE.set(step, command, { askedQueue: command.job?.executor });
      moveToGroupsAgent(step, command);
    },
    enter(step, command) {
      moveToGroupsAgent(step, command);
      kind.enter(step, command);
    },
    admits(step, command, worker) {
      if (choose(step, command, worker ?? groupsAgent(step, command) ?? madeUpAgent(step, command))) return true;
      moveToGroupsAgent(step, command);
      return false;
    },
    failsOver(step, command) {
      const group = groupAround(step, command.token);
      return group !== undefined && placementOf(askedQueue(command))?.isForGroup === true && hasTryLeft(step, group);
    },
  };
}

/** A command's earlier result holds only where its files are, so keeping it chooses that agent again. */
export function staysOnAgent(step: StepContext, command: Attempt, earlier: Attempt): boolean {
  const agent = askedQueue(command) && chosenAgent(earlier);
  return !agent || choose(step, command, agent);
}
