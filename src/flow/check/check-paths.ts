import type { FlowGraph, Task } from "../model.ts";
import type { Field } from "../read/field.ts";
import type { Problem } from "../read/problem.ts";
import { cycles, predecessors, reaching, shortest, wayRound } from "./search.ts";
import { type State, Walk } from "./walk.ts";

/** Of each code. A path can be as long as the flow, so telling them all would take its square. */
const MAX_FINDINGS = 20;
const SEARCH_STEPS_PER_STATE = 50;
const SHOWN_AT_EACH_END = 8;
/** The verbs that ask something outside, and may have their answer at once. */
const PROBES = new Set(["run", "http", "llm", "mcp", "sql"]);

export interface Finding extends Problem {
  /** An error is sure to end badly once the path is taken. A warning may be what the author meant. */
  severity: "error" | "warning";
  /** The trigger, then each task. One that fails is written `NAME fails`. */
  path: string[];
}

/** Tries each task succeeding and failing, and each condition both ways. */
export function checkPaths(graph: FlowGraph): Finding[] {
  return new PathCheck(graph).findings.sort((a, b) => a.line - b.line || a.column - b.column);
}

class PathCheck {
  readonly findings: Finding[] = [];
  private readonly states: State[];
  private readonly before: (state: State) => State[];
  private readonly inCycles = new Set<State>();
  private readonly told = new Map<string, Set<Task>>();

  constructor(graph: FlowGraph) {
    const { states, isWhole } = new Walk(graph);
    this.states = states;
    this.before = predecessors(states);
    this.checkCycles(graph.deadline !== undefined);
    this.checkPace();
    this.checkFailures();
    const last = states.at(-1);
    if (isWhole) for (const state of states) this.checkJoin(state);
    else if (last)
      this.report("warning", "paths.many", last, "So many splits share these tasks that not every path was tried.");
  }

  private checkCycles(hasTimeout: boolean): void {
    const isRedEnd = (state: State): boolean =>
      state.stage === "failed" && !state.link && state.end !== "green" && state.next.every(isRedEnd);
    for (const members of cycles(this.states, this.before)) {
      const [entry, cycle] = [members[0] as State, new Set(members)];
      for (const member of members) this.inCycles.add(member);
      const exits = members.flatMap(({ next }) => next.filter((state) => !cycle.has(state)));
      if (entry.place.isCutShort || !exits.every(isRedEnd)) continue;
      if (members.some(({ end, stage }) => end === "green" || (end && stage !== "failed"))) continue;
      const round = wayRound(members);
      const { owner, role } = entry.place;
      const join = role === "branch" ? owner?.task.joined?.join.node.name : undefined;
      const fix = 'Add an edge with an "if" that leaves it.';
      const subject = `The cycle through "${entry.task.node.name}"`;
      if (exits.length > 0 || members.some(({ end }) => end)) {
        this.report("warning", "cycle.only_fails", entry, `${subject} ends only when a task fails. ${fix}`, round);
      } else if (hasTimeout || members.some(({ task }) => task.node.maxVisits)) {
        const limit = hasTimeout ? "the run times out" : "max_visits fails the run";
        this.report("warning", "cycle.only_fails", entry, `${subject} ends only when ${limit}. ${fix}`, round);
      } else {
        const effect = join ? `, so the join "${join}" cannot fire` : "";
        this.report("error", "cycle.endless", entry, `${subject} has no way out${effect}. ${fix}`, round);
      }
    }
  }

  /** Looks for a command or request that can lead back to itself with no task in between that waits or changes a variable. */
  private checkPace(): void {
    const isHasty = ({ task, stage }: State): boolean =>
      PROBES.has(task.verb ?? "") &&
      !(stage === "failed" && task.field.get("retry")?.get("delay")) &&
      !task.links.some(({ field }) => field?.get("set"));
    for (const members of cycles(this.states.filter(isHasty), this.before)) {
      const entry = members[0] as State;
      // A cycle with no way out has been told of already.
      if (["cycle.endless", "cycle.only_fails"].some((code) => this.told.get(code)?.has(entry.task))) continue;
      const message = `The cycle through "${entry.task.node.name}" never waits, so it goes round as fast as it can. Add a "delay" task to it.`;
      this.report("warning", "cycle.busy", entry, message, wayRound(members));
    }
  }

  /** A failure that leads back to another try of the same task is not hidden by it, nor is a wait that runs out in a cycle. */
  private checkFailures(): void {
    const isWell = ({ stage }: State): boolean => stage !== "failed";
    const isGreen = ({ end }: State): boolean => end === "green";
    const endsGreen = reaching(
      this.states.filter((state) => isGreen(state) && isWell(state)),
      (state) => this.before(state).filter(isWell),
    );
    let stepsLeft = this.states.length * SEARCH_STEPS_PER_STATE;
    for (const state of this.states.filter(({ stage }) => stage === "failed")) {
      const { name } = state.task.node;
      if (isGreen(state)) {
        const split = state.place.owner?.task.node.name;
        const message = `"${name}" can fail and leave the run green, as its branch of "${split}" does not lead to the join.`;
        this.report("warning", "failure.green", state, `${message} Add an edge to the join if it should count.`);
      } else if (state.link && stepsLeft > 0 && !(state.task.verb === "signal" && this.inCycles.has(state))) {
        const { path, steps } = shortest(state, isGreen, (at) => endsGreen.has(at) && at.task !== state.task);
        stepsLeft -= steps;
        const message = `"${name}" can fail and the run still succeed. If it should not, end that path with a "fail" task.`;
        if (path) this.report("warning", "failure.green", state, message, path, state.link.field?.get("on"));
      }
    }
  }

  private checkJoin(split: State): void {
    const { branches, arrivals = [], task } = split;
    if (!branches || !task.joined) return;
    const { join, need } = task.joined;
    const inside = (state: State): State[] => this.before(state).filter((earlier) => earlier !== split);
    const arriving = reaching(arrivals, inside);
    const firsts = branches.filter((first) => first !== "empty");
    const lost = firsts.filter((first) => !arriving.has(first));
    const { name } = join.node;
    if (need !== undefined && branches.length - lost.length < need) {
      const count = `${branches.length - lost.length} can reach it with success`;
      const message = `The join "${name}" can never succeed: it needs ${need} of its branches, and ${count}.`;
      this.report("error", "join.never", lost[0] ?? split, message, [], join.key);
    } else if (need === undefined && lost[0]) {
      const message = `The branch that begins with "${lost[0].task.node.name}" can never reach the join "${name}" with success.`;
      this.report("warning", "join.short", lost[0], message, [], join.key);
    } else if (need !== undefined) {
      const deadEnds = [...(firsts[0]?.place.states.values() ?? [])].flatMap(({ succeeded }) =>
        succeeded?.stops && succeeded.task.verb !== "split" ? succeeded : [],
      );
      const leaking = reaching(deadEnds, (state) => inside(state).filter(({ stage }) => stage !== "failed"));
      const leaky = firsts.filter((first) => leaking.has(first));
      if (!leaky[0] || branches.length - leaky.length >= need) return;
      const isDeadEnd = (at: State): boolean => at.stops === true && at.place === leaky[0]?.place;
      const { path } = shortest(leaky[0], isDeadEnd, (at) => leaking.has(at));
      const message = `The join "${name}" needs ${need} of its branches, and can fall short though no task fails: "${path?.at(-1)?.task.node.name}" may have no edge to take.`;
      this.report("warning", "join.short", leaky[0], message, path, join.key);
    }
  }

  private report(
    severity: Finding["severity"],
    code: string,
    at: State,
    text: string,
    rest: State[] = [],
    field?: Field,
  ): void {
    const told = this.told.get(code) ?? new Set();
    if (told.has(at.task) || told.size >= MAX_FINDINGS) return;
    this.told.set(code, told.add(at.task));
    const path = pathTo(at, rest);
    const isLong = path.length > 2 * SHOWN_AT_EACH_END + 1;
    const shown = isLong ? [...path.slice(0, SHOWN_AT_EACH_END), "...", ...path.slice(-SHOWN_AT_EACH_END)] : path;
    const { source, offset } = field ?? at.task.key;
    const message = `${text} Path: ${shown.join(" -> ")}`;
    this.findings.push({ code, severity, message, ...source.locate(offset), path });
  }
}

function pathTo(last: State, rest: State[]): string[] {
  const states: State[] = [];
  let at: State | string = last;
  for (; typeof at !== "string"; at = at.via) states.push(at);
  const path = [at];
  for (const { task, stage } of [...states.reverse(), ...rest]) {
    const { name } = task.node;
    const isLeaving = stage !== "entered";
    if (isLeaving && (task.joined || (stage === "succeeded" && task.verb !== "join"))) continue;
    if (isLeaving && path.at(-1) === name) path.pop();
    path.push(stage === "failed" ? `${name} fails` : name);
  }
  return path;
}
