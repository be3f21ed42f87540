import type { Limits } from "../../expressions/limits.ts";
import type { Body, FlowGraph, Link, Task } from "../model.ts";
import { spend } from "../read/effort.ts";

/** Tasks that many splits share are walked once for each, so the walk stops at this many states for a task. */
const STATES_PER_TASK = 60;
const SPARE_STATES = 20_000;
const NEVER_FAIL = new Set(["set", "delay", "signal", "join"]);

type Status = "succeeded" | "failed";

/** Where a token is: in the flow itself, a container, a `finally`, or a split's branches. */
export interface Place {
  role: "flow" | "cleanup" | "container" | "branch" | "side";
  /** The container or split, as it is entered. */
  owner?: State;
  depth: number;
  /** A timeout or a join that has enough may cancel the token. */
  isCutShort: boolean;
  states: Map<Task, Partial<Record<State["stage"], State>>>;
}

/** A token at a task: entering it, or about to leave it with a status. */
export interface State {
  task: Task;
  stage: "entered" | Status;
  place: Place;
  /** The state before it on a shortest path, or the trigger's name. */
  via: State | string;
  next: State[];
  /** The edge that handles its failure, or else the first that it may take. */
  link?: Link;
  /** The token may end here with nothing around it to go on: green if the run then succeeds. */
  end?: "green" | "other";
  /** It may end here without an edge. */
  stops?: boolean;
  /** For a split as it is entered: the first state of each branch that counts, and those that reach its join well. */
  branches?: (State | "empty")[];
  arrivals?: State[];
}

/** Every state that a token can be in, nearest first, if each task may succeed or fail and each condition go either way. */
export class Walk {
  readonly states: State[] = [];
  readonly isWhole: boolean;
  private readonly limits: Limits;
  private readonly seenTasks = new Set<Task>();

  constructor(graph: FlowGraph) {
    this.limits = graph.limits;
    const place = newPlace("flow");
    for (const [trigger, links] of graph.firstLinks)
      for (const { to } of possible(links).links) this.state(to, "entered", place, trigger);
    this.enterCleanup(graph.cleanup, "finally");
    let done = 0;
    for (const state of this.states) {
      this.seenTasks.add(state.task);
      if (this.states.length > SPARE_STATES + STATES_PER_TASK * this.seenTasks.size) break;
      if (state.stage === "entered") this.enter(state);
      else this.leave(state, state.stage);
      done++;
    }
    this.isWhole = done === this.states.length;
    for (const state of this.states.slice(done)) state.end = "other";
  }

  private state(task: Task, stage: State["stage"], place: Place, via: State | string): State {
    const stages = place.states.get(task) ?? {};
    place.states.set(task, stages);
    if (stages[stage]) return stages[stage];
    spend(1);
    const state: State = { task, stage, place, via, next: [] };
    this.states.push(state);
    stages[stage] = state;
    return state;
  }

  private move(from: State, task: Task, stage: State["stage"], place: Place): State {
    const state = this.state(task, stage, place, from);
    from.next.push(state);
    return state;
  }

  private enterCleanup(cleanup: Body | undefined, via: State | string): void {
    for (const task of cleanup?.tasks.values() ?? []) this.state(task, "entered", newPlace("cleanup"), via);
  }

  private enter(state: State): void {
    const { task, place } = state;
    const [first] = task.body?.tasks.values() ?? [];
    const isLeaf = !first && task.verb !== "split";
    if (place.depth > this.limits.nesting) state.end = "other";
    else if (first) this.move(state, first, "entered", newPlace("container", state, hasTimeout(task)));
    else if (task.verb === "split") this.split(state);
    if (task.verb === "each" || (isLeaf && task.verb !== "fail")) this.move(state, task, "succeeded", place);
    if (hasTimeout(task) || task.cleanup || (isLeaf && !NEVER_FAIL.has(task.verb ?? "")))
      this.move(state, task, "failed", place);
    this.enterCleanup(task.cleanup, state);
    this.enterCleanup(task.undo, state);
  }

  private split(state: State): void {
    const { task, place } = state;
    const { joined } = task;
    // A branch that comes back to its own split nests until the limit fails the run.
    if (splitAbove(place, task.node.name)) {
      state.end = "other";
      return;
    }
    const branch = newPlace("branch", state, hasTimeout(task) || joined?.need !== undefined);
    const side = newPlace("side", state);
    const links = task.links.filter((link) => constantOf(link) !== false);
    const counts = ({ to }: Link): boolean => joined?.leading.has(to) ?? true;
    for (const link of links.filter((each) => !counts(each))) this.move(state, link.to, "entered", side);
    state.arrivals = [];
    state.branches = links
      .filter(counts)
      .map(({ to }) => (to === joined?.join ? "empty" : this.move(state, to, "entered", branch)));
    const isSure = links.some((link) => counts(link) && link.to !== joined?.join && constantOf(link));
    if (!isSure || (joined?.need && state.branches.includes("empty"))) this.move(state, task, "succeeded", place);
  }

  private leave(state: State, status: Status): void {
    const { task, place } = state;
    if (task.joined) {
      this.move(state, task.joined.join, status, place);
      return;
    }
    const fitting = task.verb === "split" ? [] : task.links.filter(({ on }) => on === status || on === "completed");
    const { links, mayStop } = possible(fitting);
    for (const link of links) {
      const split = splitAbove(place, link.to.node.joins);
      if (split && status === "succeeded") split.arrivals?.push(state);
      if (split) this.endToken(state, status, true);
      else {
        state.link ??= link;
        this.move(state, link.to, "entered", place);
      }
    }
    state.stops = mayStop;
    if (mayStop) this.endToken(state, status, false);
  }

  private endToken(state: State, status: Status, isAtJoin: boolean): void {
    const { role, owner } = state.place;
    if (!owner || role === "side") {
      state.end = role === "side" || (role === "flow" && status === "succeeded") ? "green" : "other";
      return;
    }
    const isMissed = !isAtJoin && owner.task.joined?.need !== undefined;
    this.move(state, owner.task, isMissed ? "failed" : status, owner.place);
  }
}

function newPlace(role: Place["role"], owner?: State, isCutShort = false): Place {
  const outer = owner?.place;
  return {
    role,
    owner,
    depth: outer ? outer.depth + 1 : 0,
    isCutShort: isCutShort || !!outer?.isCutShort,
    states: new Map(),
  };
}

function splitAbove({ role, owner }: Place, name: string | undefined): State | undefined {
  if (!owner || name === undefined || role === "container") return undefined;
  return owner.task.node.name === name ? owner : splitAbove(owner.place, name);
}

function hasTimeout({ field, joined }: Task): boolean {
  return field.entries.has("timeout") || (joined?.join.field.entries.has("timeout") ?? false);
}

/** Whether the edge's condition always holds or never does, if that is plain. */
function constantOf({ field }: Link): boolean | undefined {
  const text = field?.get("if")?.text.trim() ?? "true";
  return text === "true" || text === "false" ? text === "true" : undefined;
}

/** The edges that may be the first satisfied one. */
function possible(links: Link[]): { links: Link[]; mayStop: boolean } {
  const sure = links.findIndex((link) => constantOf(link) === true);
  const tried = sure === -1 ? links : links.slice(0, sure + 1);
  return { links: tried.filter((link) => constantOf(link) !== false), mayStop: sure === -1 };
}
