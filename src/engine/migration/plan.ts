import { isObject } from "../../expressions/json.ts";
import { isCleaningUp, UNDO } from "../cleanup.ts";
import { stopTime } from "../deadlines.ts";
import type { Graph } from "../graph.ts";
import type { StepView } from "../kind.ts";
import { type Migration, Misfit } from "../migration.ts";
import { levelOf, reach, type TaskOutline } from "../outline.ts";
import { isChosenFailure } from "../retry-point.ts";
import { type Attempt, hasEnded } from "../run.ts";
import { successesAhead, valuesLacked } from "./ahead.ts";
import { approvalsPassed, isApproved } from "./approvals.ts";
import type { Matching } from "./matching.ts";
import {
  branchChanges,
  demandPlace,
  demandUndo,
  hasBegun,
  hasPendingUndo,
  isKept,
  isSameKind,
  isWait,
  type Place,
  placesOf,
  retryPoints,
  type Side,
  scopesOf,
  tasksAt,
} from "./places.ts";

/** Each is kept in the run's head. */
const MAX_MIGRATIONS = 100;

type Plan = Pick<Migration, "attempts" | "open" | "splits">;

interface Terms {
  /** The variables that get a value from the new text. */
  vars: string[];
  /** The values that the new version counts on, and the run cannot be given. */
  lacked: string[];
  /** No token will go on from where it stopped. */
  startsOver?: boolean;
}

/** Finds each attempt's place in the new version, or throws a Misfit. `step` reads the run under its old `graph`. */
export function planMigration(step: StepView, graph: Graph, matching: Matching, terms: Terms): Plan {
  const { sweep, migrations = [] } = step.head;
  if (sweep) throw new Misfit("A cancel, pause or retry is on its way through the run. Try again in a moment");
  if (migrations.length >= MAX_MIGRATIONS) throw new Misfit(`A run can be migrated ${MAX_MIGRATIONS} times at most`);
  return new Planner(step, graph, matching, terms).plan();
}

class Planner {
  private readonly places: Map<number, Place>;
  private readonly all: Place[];
  /** The containers in which something has succeeded. */
  private readonly withSuccess: Set<number>;

  constructor(
    private readonly step: StepView,
    private readonly graph: Graph,
    private readonly matching: Matching,
    private readonly terms: Terms,
  ) {
    this.places = placesOf(step, matching);
    this.all = [...this.places.values()];
    this.withSuccess = new Set(
      this.all.flatMap(({ attempt }) => (attempt.status === "succeeded" ? attempt.token.parent : [])),
    );
  }

  plan(): Plan {
    const { step, places, all, matching } = this;
    for (const place of all.filter(hasPendingUndo)) demandUndo(place);
    const ahead = new Set(this.terms.startsOver ? [] : this.followTokens());
    const attempts = step.allAttempts().flatMap((attempt) => {
      const { seq, isAhead = false } = attempt;
      const changes = {
        ...this.placeOf(attempt),
        ...this.standingOf(places.get(seq)),
        ...(attempt.exit === "ended" && isChosenFailure(step, attempt) && { isRerouted: true as const }),
        ...(ahead.has(seq) !== isAhead && { isAhead: ahead.has(seq) || undefined }),
      };
      return Object.keys(changes).length > 0 ? { seq, ...changes } : [];
    });
    const splits = all
      .map((place) => ({ seq: place.attempt.seq, branches: branchChanges(step, place, matching) }))
      .filter(({ branches }) => branches.some(({ number, gain }, old) => number !== old || gain));
    const open = all
      .filter(({ attempt }) => !hasEnded(attempt.status))
      .map((place) => ({
        seq: place.attempt.seq,
        isNewType: !isSameKind(place),
        isWait: isWait(place.before),
        hasNewRetry: place.before?.retry !== place.after?.retry,
        waitsForOthers: waitsForOthers(place),
        stopsAt: place.attempt.keepsTime ? stopTime(step, place.attempt) : undefined,
      }));
    return { attempts, splits, open };
  }

  /** Checks what lies at, behind and ahead of each token. Gives the successes that a token is to step over. */
  private followTokens(): number[] {
    const { step, places, all, matching } = this;
    const holders = hasEnded(step.head.status) ? retryPoints(step) : step.allHolders();
    const tokens = holders.flatMap(({ seq }) => places.get(seq) ?? []);
    for (const place of tokens) demandPlace(step, place, places, matching);
    const scopes = scopesOf(places, tokens);
    const given = new Set(all.filter(isApproved).flatMap(({ before, after }) => [before, after]));
    // A later retry may bring back an item or a branch that has failed in what is still open.
    const failed = all.filter(({ attempt, after }) => {
      const isInOpen = step.around(attempt.token)?.status === "running";
      return after && isInOpen && attempt.status === "failed" && step.lastOf(attempt.token) === attempt;
    });
    for (const scope of scopesOf(places, [...tokens, ...failed])) {
      const approval = this.added((side) => approvalsPassed(step, scope, side, given));
      if (approval) throw new Misfit(`A token would pass the approval "${approval}", which nobody has given`);
    }
    const value = this.added((side) =>
      valuesLacked(matching[side], side, scopes, this.tasksApart(side), this.values(side)),
    );
    if (value?.startsWith("$")) throw new Misfit(`It reads ${value.slice(1)}, which this run has no value for`);
    if (value)
      throw new Misfit(
        `It needs the result of "${value}", which this run is past. If that was renamed, say so with --map`,
      );
    return scopes.flatMap((scope) => successesAhead(scope, given));
  }

  /** Only what the new version adds is held against it, since a run may have gone round a task under the old one too. */
  private added(find: (side: Side) => string[]): string | undefined {
    const found = find("after");
    if (found.length === 0) return undefined;
    const known = new Set(find("before").map((id) => this.matching.of(this.matching.byId.get(id))?.id ?? id));
    return found.find((id) => !known.has(id));
  }

  /** Those of the undos that may run, and all that a run which has yet to begin can come to. */
  private tasksApart(side: Side): TaskOutline[] {
    const { head, lastSeq } = this.step;
    const undone = new Set(
      tasksAt(
        this.all.filter((place) => hasPendingUndo(place) || this.gainsUndo(place)),
        side,
      ),
    );
    const entry = lastSeq === 0 ? levelOf(this.matching[side], 0)?.entry(head.trigger) : undefined;
    const undos = [...undone].flatMap((task) => [...(levelOf(task, UNDO)?.tasks.values() ?? [])]);
    return [...undos, ...reach(entry?.map(({ to }) => to) ?? [])];
  }

  private values(side: Side): string[] {
    const declared = this.matching[side].sets.filter((name) => side === "before" || !this.terms.lacked.includes(name));
    const stored = Object.keys(this.step.head.vars).map((name) => `$vars.${name}`);
    return [...declared, ...stored, ...tasksAt(this.all, side).map(({ id }) => id)];
  }

  private gainsUndo(place: Place): boolean {
    const [{ attempt, after }, { step }] = [place, this];
    const isDone = attempt.status === "succeeded" && attempt.undo?.work === undefined && !attempt.isUndone;
    return isDone && isKept(place) && after?.levels.has(UNDO) === true && !isCleaningUp(step, attempt.token);
  }

  /** What changes in an attempt's name, branch and kind. */
  private placeOf(attempt: Attempt): Partial<Attempt> {
    const { seq, task, token, formerNames = [] } = attempt;
    const [place, owner] = [this.places.get(seq), this.places.get(token.split || token.parent)];
    // A copy's halves are named after it.
    const name = place
      ? place.after?.name
      : owner?.after && task.replace(`${owner.attempt.task}.`, `${owner.after.name}.`);
    const migration = this.step.head.migrations?.length ?? 0;
    const branch =
      token.split && owner ? branchChanges(this.step, owner, this.matching)[token.branch]?.number : undefined;
    const kind = place ?? owner;
    const label = kind && !isSameKind(kind) && !attempt.replaced && this.graph.labelAttempt?.(attempt, this.step);
    return {
      ...(name && name !== task && { task: name, formerNames: [...formerNames, [migration, task]] }),
      ...(branch !== undefined && branch !== token.branch && { token: { ...token, branch } }),
      ...(label && { replaced: { type: label.type, name: label.name } }),
      ...(place && this.renamedOutput(place)),
    };
  }

  /** A split's or a join's output has each branch's under the name of its last task. */
  private renamedOutput({ attempt: { output }, before, levels }: Place): Pick<Attempt, "output"> | undefined {
    if ((before?.role !== "split" && before?.role !== "join") || !isObject(output)) return undefined;
    const nameOf = (key: string): string =>
      this.matching.of(levels.before?.tasks.get(key) ?? this.matching.byId.get(key))?.name ?? key;
    if (Object.keys(output).every((key) => nameOf(key) === key)) return undefined;
    return { output: Object.fromEntries(Object.entries(output).map(([key, value]) => [nameOf(key), value])) };
  }

  /** What changes for an attempt that is open, or may be opened again. */
  private standingOf(place: Place | undefined): Partial<Attempt> {
    if (!place?.before || !place.after) return {};
    const { attempt, before, after } = place;
    const { seq, status, outdated, reviving, isUndone, isSecret } = attempt;
    // A Conductor rerun opens a row that has succeeded.
    if (status === "succeeded" && !isUndone && !(this.terms.startsOver && before.role === "work")) return {};
    const readsNewValue = this.terms.vars.some((name) => after.reads.includes(`$vars.${name}`));
    const hasNewText = before.text !== after.text || readsNewValue;
    // A container that has failed with nothing to show may as well start again, with its new list of items.
    const hasNothingKept = before.role === "container" && hasEnded(status) && !this.withSuccess.has(seq);
    const isChanged = !isSameKind(place) || (hasNewText && !reviving && (!waitsForOthers(place) || hasNothingKept));
    const isSameCall = before.callText !== undefined && before.callText === after.callText && !readsNewValue;
    const keepsChild = (isSameCall && (!outdated || attempt.keepsChild)) || undefined;
    return {
      ...(isChanged && keepsChild !== attempt.keepsChild && { keepsChild }),
      ...(isChanged && !outdated && { outdated: this.step.nodeOf(attempt).kind.reveal ? "sealed" : "plain" }),
      ...(after.isSecret && !isSecret && !hasEnded(status) && { isSecret: true }),
    };
  }
}

function waitsForOthers({ attempt, before }: Place): boolean {
  return hasBegun(attempt) && ["container", "split", "join"].includes(before?.role ?? "");
}
