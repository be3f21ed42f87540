import type { JsonObject } from "../expressions/json.ts";
import { type Limits, overLimit, payloadProblem } from "../expressions/limits.ts";
import { afterCleanup, CLEANUP, cleanupToken, isCleaningUp } from "./cleanup.ts";
import { Draft } from "./draft.ts";
import type { Crossing, Effect, Message, Step } from "./events.ts";
import type { Cue, Edge, Graph, Node } from "./graph.ts";
import { hash, MAX_ATTEMPTS } from "./ids.ts";
import {
  type Attempt,
  type AttemptStatus,
  type Caller,
  type Exit,
  hasEnded,
  newAttempt,
  type Outcome,
  outcomeOf,
  ROOT_TOKEN,
  type Token,
} from "./run.ts";
import type { Run } from "./state.ts";

/** After this many moves a step parks its tokens, so that one long chain cannot hold up other runs. */
const MOVES_PER_STEP = 250;
export const CANCELED: Outcome = { status: "canceled" };

/** Moves tokens for one event. Kinds and compiled expressions act on the run through it. */
export class Turn extends Draft {
  readonly nowMs: number;
  readonly limits: Limits;
  readonly messages: Message[] = [];
  readonly effects: Effect[] = [];
  readonly crossings: Crossing[] = [];
  private readonly graph: Graph;
  /** Work goes through this list instead of the call stack, which a long chain would overflow. */
  private readonly agenda: { attempt: Attempt | undefined; work: () => void }[] = [];
  private moves = 0;
  private draws = 0;

  constructor(graph: Graph, run: Run, nowMs: number) {
    super(run);
    this.graph = graph;
    this.limits = graph.limits;
    this.nowMs = nowMs;
  }

  nodeOf(attempt: Attempt): Node {
    return this.graph.nodeOf(attempt, this);
  }

  /** A 32-bit number that looks random, and is the same whenever this step is played again. */
  seed(): number {
    return hash(`${this.head.id} ${this.nowMs} ${this.lastSeq} ${this.draws++}`);
  }

  setVars(changes: JsonObject): void {
    const vars = { ...this.head.vars, ...changes };
    const problem = payloadProblem("The size or depth of the variables", vars, this.limits);
    if (problem) throw new RangeError(problem);
    this.editHead().vars = vars;
  }

  /** Fires the run's trigger. */
  begin(): void {
    const head = this.editHead();
    if (this.graph.vars) this.setVars(this.graph.vars(this, ROOT_TOKEN));
    head.lock ??= this.graph.lock?.(this, ROOT_TOKEN);
    if (head.lock && head.lock.stage !== "held") {
      head.lock = { ...head.lock, stage: "wanted" };
      return;
    }
    const edge = this.choose(this.graph.edgesFrom(this.head.trigger), "succeeded", ROOT_TOKEN, 0);
    if (!edge) this.endRun({ status: "succeeded" });
    else if (typeof edge.to === "function") this.endRun(edge.to(this, ROOT_TOKEN));
    else this.arrive(edge.to, ROOT_TOKEN, 0);
  }

  /** Gives a new token to a branch of a split, in the split's own scope. */
  branch(split: Attempt, branch: number, first: Node): void {
    if (this.countHolders(split.token) > this.limits.fanOut) {
      throw new RangeError(overLimit("The number of branches", "fanOut", this.limits));
    }
    this.arrive(first, { parent: split.token.parent, index: split.token.index, split: split.seq, branch }, split.seq);
  }

  /** Opens a container's scope for one item or round. */
  openScope(container: Attempt, index: number, first: Node): void {
    this.arrive(first, { parent: container.seq, index, split: 0, branch: 0 }, container.seq);
  }

  /** The attempts that made this token and those that it descends from, nearest first. */
  splitsAbove(token: Token): Attempt[] {
    const split = this.attempt(token.split);
    return split ? [split, ...this.splitsAbove(split.token)] : [];
  }

  /** Makes the attempt for a token that has reached a node. */
  arrive(
    node: Node,
    token: Token,
    from: number,
    retry?: { of: Pick<Attempt, "visit" | "retries">; delayMs: number },
  ): void {
    // A branch made earlier in this step may have ended the run.
    if (this.head.stopping && !isCleaningUp(this, token)) return;
    const visit = retry?.of.visit ?? (this.latestOfToken(node.name, token)?.visit ?? 0) + 1;
    const retries = retry ? retry.of.retries + 1 : 0;
    const attempt = newAttempt({ seq: ++this.lastSeq, task: node.name, token, from, visit, retries }, this.nowMs);
    attempt.delayMs = retry?.delayMs ?? 0;
    try {
      this.checkVisit(node, attempt);
      node.kind.prepare?.(this, attempt);
    } catch (error) {
      this.add(attempt);
      this.fault(error, attempt);
      return;
    }
    this.add(attempt);
    const problem = payloadProblem("The task's input", attempt.input, this.limits);
    if (problem) {
      attempt.input = {};
      this.finish(attempt, { status: "failed", error: problem, final: true });
    } else if (attempt.delayMs > 0) attempt.dueAt = this.nowMs + attempt.delayMs;
    else if (node.kind.eager) this.enter(attempt);
    else this.later(attempt, () => this.enter(attempt));
  }

  private checkVisit(node: Node, { seq, task, visit }: Attempt): void {
    if (seq >= MAX_ATTEMPTS) throw new RangeError(`A run cannot have more than ${MAX_ATTEMPTS} attempts`);
    if (visit <= (node.maxVisits ?? this.limits.visits)) return;
    if (node.maxVisits)
      throw new RangeError(`"${task}" was reached more often than its max_visits of ${node.maxVisits}`);
    throw new RangeError(overLimit(`The number of visits to "${task}"`, "visits", this.limits));
  }

  enter(attempt: Attempt): void {
    if (attempt.status !== "waiting") return;
    attempt.dueAt = undefined;
    if (attempt.lock && attempt.lock.stage !== "held") {
      if (!attempt.lock.stage) attempt.queuedAt = this.nowMs;
      attempt.lock = { ...attempt.lock, stage: "wanted" };
      return;
    }
    attempt.status = "running";
    attempt.enteredAt ??= this.nowMs;
    if (!attempt.queue && !attempt.executor) attempt.startedAt ??= this.nowMs;
    this.guard(attempt, () => {
      const { enter, again = enter } = this.nodeOf(attempt).kind;
      (attempt.reviving ? again : enter)(this, attempt);
    });
  }

  resume(target: Attempt | undefined, cue: Cue): void {
    const current = target && this.attempt(target.seq);
    if (current?.enteredAt === undefined || hasEnded(current.status)) return;
    const attempt = this.edit(current);
    if (!attempt.cleaning) this.guard(attempt, () => this.nodeOf(attempt).kind.resume?.(this, attempt, cue));
    else if (cue.type === "scopeEnded" && cue.last.token.index === CLEANUP)
      this.close(attempt, afterCleanup(this, attempt.seq, attempt.cleaning));
  }

  /** Ends an attempt. One that is being stopped ends as was decided then, whatever it says now. */
  finish(attempt: Attempt, given: Outcome): void {
    if (hasEnded(attempt.status) || attempt.cleaning) return;
    const decided = attempt.stopping?.outcome ?? given;
    const output = decided.output === undefined ? given.output : decided.output;
    const problem = output ? payloadProblem("The task's output", output, this.limits) : undefined;
    const outcome: Outcome = problem ? { status: "failed", error: problem, final: true } : decided;
    if (!problem && output !== undefined) attempt.output = output;
    attempt.dueAt = attempt.server = attempt.handle = undefined;
    const cleanup =
      attempt.enteredAt === undefined || this.head.stopping?.force ? undefined : this.nodeOf(attempt).finally;
    if (!cleanup) {
      this.close(attempt, outcome);
      return;
    }
    attempt.cleaning = { ...outcome, output: undefined };
    attempt.status = attempt.stopping && outcome.status === "canceled" ? "canceling" : "running";
    this.openScope(attempt, CLEANUP, cleanup);
  }

  private close(attempt: Attempt, outcome: Outcome): void {
    attempt.status = outcome.status;
    attempt.error = outcome.error;
    attempt.cause = outcome.cause;
    attempt.final = outcome.final;
    attempt.endedAt = this.nowMs;
    attempt.cleaning = undefined;
    if (attempt.stopping?.drop) {
      this.endToken(attempt, "dropped");
      return;
    }
    attempt.stopping = undefined;
    this.later(attempt, () => this.leave(attempt));
  }

  /** Stops an open attempt as its kind sees fit. It then ends with the outcome, and its token moves on unless dropped. */
  stop(holder: Attempt, outcome: Outcome, drop = false): void {
    if (this.attempt(holder.seq)?.exit !== undefined) return;
    const attempt = this.edit(holder);
    if (hasEnded(attempt.status)) {
      if (drop) this.endToken(attempt, "dropped");
      return;
    }
    const isRepeat = attempt.stopping !== undefined;
    if (!attempt.stopping || (drop && !attempt.stopping.drop)) attempt.stopping = { outcome, drop };
    const force = this.head.stopping?.force;
    if (attempt.cleaning && force)
      for (const inner of this.holders(cleanupToken(attempt.seq))) this.stop(inner, CANCELED, true);
    if (attempt.cleaning || (isRepeat && !force)) return;
    attempt.status = "canceling";
    attempt.dueAt = undefined;
    if (attempt.enteredAt === undefined || (this.nodeOf(attempt).kind.cancel?.(this, attempt) ?? true)) {
      this.finish(attempt, outcome);
    }
  }

  /** Moves the token on from an attempt that has ended: to another try, over an edge, or nowhere. */
  leave(attempt: Attempt): void {
    if (attempt.exit !== undefined || this.head.status === "paused") return;
    if (this.moves++ >= MOVES_PER_STEP) {
      attempt.dueAt = this.nowMs;
      return;
    }
    const stays = attempt.reviving === "stay";
    attempt.reviving = undefined;
    if (stays) {
      this.endToken(attempt, "moved");
      return;
    }
    const node = this.nodeOf(attempt);
    const delayMs = attempt.status === "failed" && !attempt.final ? node.retryDelayMs?.(attempt, this) : undefined;
    if (delayMs !== undefined) {
      this.release(attempt, "retried");
      this.arrive(node, attempt.token, attempt.seq, { of: attempt, delayMs });
      return;
    }
    const to = this.choose(node.edges, attempt.status, attempt.token, attempt.seq)?.to;
    if (!to) this.endToken(attempt, "ended");
    else if (typeof to === "function") this.endRun(to(this, attempt.token));
    else if (to.joins && this.splitsAbove(attempt.token).some((split) => split.task === to.joins)) {
      this.endToken(attempt, "joined");
    } else {
      this.release(attempt, "moved");
      this.arrive(to, attempt.token, attempt.seq);
    }
    for (const task of node.notifies ?? []) {
      this.later(undefined, () => this.resume(this.visible(task, attempt.token), { type: "taskEnded", last: attempt }));
    }
  }

  /** Finds the first satisfied edge and applies its `set`. */
  private choose(edges: readonly Edge[], status: AttemptStatus, token: Token, from: number): Edge | undefined {
    const index = edges.findIndex((edge) => accepts(edge, status) && (edge.if?.(this, token) ?? true));
    const edge = edges[index];
    this.crossings.push(edge ? [from, index] : [from]);
    if (edge?.set) this.setVars(edge.set(this, token));
    return edge;
  }

  private endToken(last: Attempt, exit: Exit): void {
    const { token } = last;
    this.release(last, exit);
    if (token.split) this.later(undefined, () => this.resume(this.attempt(token.split), { type: "branchEnded", last }));
    if (this.countHolders(token) > 0) return;
    // The scope's result is its own sequence's, never that of a side branch which outlived it.
    const result = this.lastOf({ ...token, split: 0, branch: 0 }) ?? last;
    this.later(undefined, () => {
      if (token.parent) this.resume(this.attempt(token.parent), { type: "scopeEnded", last: result });
      else this.conclude(outcomeOf(result));
    });
  }

  /** Cancels all that is open. The run ends with the outcome once it has all stopped. */
  endRun(outcome: Outcome, force = false): void {
    if (hasEnded(this.head.status) || (this.head.stopping && (this.head.stopping.force || !force))) return;
    const head = this.editHead();
    const wasPaused = head.status === "paused";
    head.stopping = { ...head.stopping, outcome: head.stopping?.outcome ?? this.lastWord(outcome), force };
    head.status = "canceling";
    for (const holder of [...this.holders(ROOT_TOKEN), ...this.holders(cleanupToken(0))])
      this.stop(holder, CANCELED, true);
    if (wasPaused) this.unpark();
    this.later(undefined, () => this.conclude(outcome));
  }

  /** Moves the tokens that a pause has held. Editing an attempt also has its deadline asked again. */
  unpark(): void {
    for (const attempt of this.allHolders().map((holder) => this.edit(holder))) {
      if (hasEnded(attempt.status)) this.later(attempt, () => this.leave(attempt));
    }
  }

  /** Ends the run, if no token is left, once its `finally` has run. */
  conclude(natural: Outcome): void {
    if (hasEnded(this.head.status) || this.hasTokens()) return;
    const head = this.editHead();
    const { outcome: decided = this.lastWord(natural), force = false, isCleaning } = head.stopping ?? {};
    if (this.graph.finally && !isCleaning && !force && this.lastSeq > 0 && head.lock?.stage !== "wanted") {
      head.stopping = { outcome: decided, force, isCleaning: true };
      if (head.status === "paused") head.status = "running";
      this.arrive(this.graph.finally, cleanupToken(0), 0);
      return;
    }
    const outcome = isCleaning ? afterCleanup(this, 0, decided) : decided;
    head.status = outcome.status;
    head.output = outcome.output ?? {};
    head.error = outcome.error;
    head.cause = outcome.cause;
    head.stopping = head.deferred = undefined;
    head.endedAt = this.nowMs;
    this.guard(undefined, () => this.graph.ended?.(this, outcome));
    for (const caller of [head.parent ?? [], head.awaitedBy ?? []].flat()) this.tellEnded(caller);
  }

  tellEnded({ run, attempt }: Caller): void {
    this.messages.push({
      to: run,
      body: { type: "childEnded", attempt, child: this.head.id, outcome: outcomeOf(this.head) },
    });
  }

  private lastWord(proposed: Outcome): Outcome {
    try {
      const outcome = this.graph.conclude(this, proposed);
      const problem = payloadProblem("The run's output", outcome.output ?? null, this.limits);
      return problem ? { status: "failed", error: problem } : outcome;
    } catch (error) {
      return { status: "failed", error: messageOf(error) };
    }
  }

  later(attempt: Attempt | undefined, work: () => void): void {
    this.agenda.push({ attempt, work });
  }

  private guard(attempt: Attempt | undefined, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.fault(error, attempt);
    }
  }

  /** A broken expression or limit fails the run itself: an edge meant for a task's failure must not hide it. */
  private fault(error: unknown, attempt: Attempt | undefined): void {
    const outcome: Outcome = { status: "failed", error: messageOf(error), final: true };
    if (attempt && isCleaningUp(this, attempt.token)) {
      // It fails that one task instead, so that the rest of the cleanup still runs.
      const hadEnded = hasEnded(attempt.status);
      if (hadEnded) Object.assign(attempt, outcome);
      this.stop(attempt, outcome, hadEnded);
      return;
    }
    if (attempt && !hasEnded(attempt.status)) this.stop(attempt, outcome, true);
    this.endRun(outcome);
  }

  /** Does all that is on the agenda, sets the timers, and gives the changes. */
  settle(): Step {
    for (const { attempt, work } of this.agenda) this.guard(attempt, work);
    const attempts = [...this.changed.values()];
    for (const attempt of attempts) {
      const node = hasEnded(attempt.status) || attempt.stopping || attempt.cleaning ? undefined : this.nodeOf(attempt);
      attempt.wakeAt = earliest(
        attempt.dueAt,
        earliest(node?.deadline?.(attempt, this)?.atMs, node && warnAt(node, attempt)),
      );
    }
    const head = this.head === this.base.head ? undefined : this.head;
    if (head) {
      const graph = hasEnded(head.status) || head.stopping ? undefined : this.graph;
      head.wakeAt = earliest(
        graph?.deadline?.(head)?.atMs,
        head.lateAt === undefined ? graph?.warnAt?.(head) : undefined,
      );
    }
    return {
      head,
      attempts,
      forgotten: [...this.forgotten.values()],
      messages: this.messages,
      effects: this.effects,
      crossings: this.crossings,
    };
  }
}

function earliest(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || (b !== undefined && b < a) ? b : a;
}

export function warnAt({ warnAfterMs }: Node, { enteredAt, lateAt }: Attempt): number | undefined {
  return warnAfterMs === undefined || enteredAt === undefined || lateAt !== undefined
    ? undefined
    : enteredAt + warnAfterMs;
}

export function accepts({ on }: Edge, status: AttemptStatus): boolean {
  return on === "any" || on === status || (on === "completed" && status !== "canceled");
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
