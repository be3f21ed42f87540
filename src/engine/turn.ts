import type { Json, JsonObject } from "../expressions/json.ts";
import { type Limits, measure, overLimit, payloadProblem, weigh } from "../expressions/limits.ts";
import { masksOfValue } from "../expressions/mask.ts";
import { afterCleanup, CLEANUP, cleanupToken, isCleaningUp, UNDO } from "./cleanup.ts";
import { Draft } from "./draft.ts";
import type { Call, Crossing, Effect, Message, Step } from "./events.ts";
import type { Graph, Revival } from "./graph.ts";
import { holdBack } from "./holds.ts";
import { childRunId, hash, MAX_ATTEMPTS } from "./ids.ts";
import type { Internals, Retry } from "./internals.ts";
import { findEarlierWork, keep, noteKeptInside } from "./kept-work.ts";
import type { AttemptChanges, Cue, Deadline, Host, Node } from "./kind.ts";
import { joinLine } from "./lines.ts";
import { withMasks } from "./masked.ts";
import { prepareAnew } from "./prepare-anew.ts";
import { putBack, revive } from "./revive.ts";
import { endToken, goOnUndoing, leave } from "./routing.ts";
import {
  type Attempt,
  type HeldSince,
  hasEnded,
  isUnconfirmedStop,
  MutableAttempt,
  type Outcome,
  type Resolution,
  scopeToken,
  successesThrough,
  type Terms,
  type Token,
  UNCONFIRMED_STOP,
} from "./run.ts";
import { endRun, messageOf } from "./run-ending.ts";
import { withClockGoing } from "./standstills.ts";
import { outOfMemory, type Run } from "./state.ts";
import { cancelAll, catchUp, unpark } from "./sweep.ts";
import { owe, undoNextIn } from "./undo.ts";
import { reviewUndo } from "./undo-calls.ts";
import { isCalledRun } from "./undo-state.ts";
import { attemptWakeAt, runWakeAt } from "./wake-times.ts";

/** In the sandbox's units. A step that has done this much parks its tokens, so that it cannot hold up other runs. */
const WORK_PER_STEP = 1_000_000;
const MOVES_PER_STEP = 250;
const ATTEMPTS_PER_STEP = 500;
/** Of payloads and variables, each of which is measured and then stored. */
const BYTES_PER_STEP = 2 * 1024 * 1024;

/** If nobody saw the work stop, that must show, and no retry may start it beside itself. */
function afterStopping(decided: Outcome, given: Outcome): Outcome {
  if (!isUnconfirmedStop(given)) return decided;
  return { ...decided, ...UNCONFIRMED_STOP, error: [decided.error, given.error].filter(Boolean).join("; ") };
}

export function endClaim(attempt: MutableAttempt): void {
  attempt.keepsTime = undefined;
  if (attempt.job?.server !== undefined) attempt.job = { ...attempt.job, server: undefined, handle: undefined };
}

/** Takes attempts from arrival to end, for one event. Other code sees it through the interfaces of kind.ts. */
export class Turn extends Draft implements Internals {
  readonly limits: Limits;
  readonly messages: Message[] = [];
  readonly effects: Effect[] = [];
  readonly crossings: Crossing[] = [];
  seen: Map<string, string> | undefined;
  /** Work goes through this list instead of the call stack, which a long chain would overflow. */
  private readonly agenda: { attempt: Attempt | undefined; work: () => void }[] = [];
  readonly slice: number;
  work = 0;
  private moves = 0;
  private measuredBytes = 0;
  private isOutOfRoom = false;
  private draws = 0;

  constructor(
    readonly graph: Graph,
    run: Run,
    readonly nowMs: number,
    readonly heldSince: HeldSince = () => undefined,
  ) {
    super(run);
    this.limits = graph.limits;
    this.slice = graph.slice ?? ATTEMPTS_PER_STEP;
  }

  get isSpent(): boolean {
    return this.work >= WORK_PER_STEP;
  }

  get isWide(): boolean {
    return this.changed.size >= this.slice;
  }

  get isFull(): boolean {
    return this.isSpent || this.isWide || this.isOutOfRoom || this.measuredBytes >= BYTES_PER_STEP;
  }

  mayMove(): boolean {
    // One large result goes on to its next task in the same commit.
    const isHeavy = this.moves > 0 && this.measuredBytes >= BYTES_PER_STEP;
    return this.moves++ < MOVES_PER_STEP && !this.isSpent && !isHeavy;
  }

  nodeOf(attempt: Attempt): Node {
    return this.graph.nodeOf(attempt, this);
  }

  extraForCallers(): JsonObject | undefined {
    return this.graph.extraForCallers?.(this.head);
  }

  runDeadline(): Deadline | undefined {
    return this.graph.deadline?.(this.head);
  }

  hosts(): Host[] {
    return this.graph.hosts?.() ?? [];
  }

  seed(): number {
    return hash(`${this.head.id} ${this.nowMs} ${this.lastSeq} ${this.draws++}`);
  }

  setVars(changes: JsonObject): void {
    const vars = { ...this.head.vars, ...changes };
    const problem = payloadProblem("The size or depth of the variables", vars, this.limits);
    if (problem) throw new RangeError(problem);
    this.measuredBytes += weigh(vars);
    const head = this.editHead();
    if (head.undos && !head.undos.vars) head.undos = { ...head.undos, vars: head.vars };
    head.vars = vars;
  }

  hide(value: Json): void {
    const more = masksOfValue(value);
    if (more.length > 0) this.editHead().masks = withMasks(this.head.masks, more);
  }

  /** Call it before an attempt is given any of an outcome. */
  hideIfSecret(attempt: Attempt, outcome: Outcome): void {
    if (!attempt.isSecret) return;
    const { secretsOf } = this.nodeOf(attempt);
    this.hide(secretsOf ? secretsOf(outcome) : (outcome.output ?? null));
    // Views leave out a file whose hash is masked, in whichever run it turns up.
    this.hide(Object.values(outcome.files ?? {}).map(({ sha256 }) => sha256));
  }

  setInput(input: JsonObject): void {
    this.editHead().input = input;
  }

  setExtra(changes: JsonObject): void {
    this.editHead().extra = { ...this.head.extra, ...changes };
  }

  amendEnding(changes: Partial<Outcome>): void {
    if (hasEnded(this.head.status)) Object.assign(this.editHead(), changes);
  }

  update(attempt: Attempt, changes: AttemptChanges): void {
    Object.assign(this.edit(attempt), changes);
  }

  send(to: string, body: Message["body"]): void {
    this.messages.push({ to, body });
  }

  cross(from: number, taken: number[]): void {
    this.crossings.push(this.seen ? [from, ...taken, Object.fromEntries(this.seen)] : [from, ...taken]);
    this.seen = undefined;
  }

  enqueue(open: Attempt): void {
    const attempt = this.edit(open);
    attempt.status = "queued";
    // It keeps its place among those of its rate, which may send it back to their line.
    if (!attempt.rate || attempt.claims > 0) attempt.queuedAt = this.nowMs;
    attempt.queuedAt ??= this.nowMs;
  }

  stopExecutor({ seq, job }: Attempt): boolean {
    const server = job?.server;
    if (server) this.effects.push({ type: "stop", attempt: seq, server, force: this.head.stopping?.force ?? false });
    return server === undefined;
  }

  call(open: Attempt, call: Call, wait: boolean, terms?: Terms): void {
    const [attempt, { id, depth }] = [this.edit(open), this.head];
    if (wait && depth >= this.limits.nesting) {
      const error = overLimit("The depth of calls", "nesting", this.limits);
      this.finish(attempt, { status: "failed", error, final: true });
      return;
    }
    const caller = { run: id, attempt: attempt.seq };
    attempt.child = childRunId(caller, attempt.claims++, this.nowMs);
    if (terms?.stopsAt !== undefined) attempt.keepsTime = true;
    const requester = this.head.requester ?? this.head.startedBy;
    this.send(attempt.child, { type: "call", call, caller, wait, terms, requester, depth: wait ? depth + 1 : 0 });
  }

  leave(attempt: Attempt): void {
    leave(this, this.edit(attempt));
  }

  goOnUndoing(seq: number, last?: Attempt): void {
    goOnUndoing(this, seq, last);
  }

  putBack(last: Attempt): "own" | "side" | undefined {
    return putBack(this, last);
  }

  revive(revival: Revival): void {
    revive(this, revival);
  }

  excuse(failed: Attempt, resolved: Resolution, output: Json): void {
    if (failed.status !== "failed" || !hasEnded(this.head.status)) return;
    // It is left as a success whose token was cut short, which is what a revival carries on from.
    const attempt = this.edit(failed);
    this.hideIfSecret(attempt, { status: "succeeded", output });
    Object.assign(attempt, { status: "succeeded", exit: "dropped", resolved, output } satisfies Partial<Attempt>);
    attempt.error = attempt.cause = attempt.final = undefined;
    const undone = attempt.token.index === UNDO && this.attempt(attempt.token.parent);
    if (undone) reviewUndo(this, undone, isCalledRun(attempt) ? undefined : undone.undo?.called);
  }

  /** Counts a payload that the run is to hold. If there is no room for it, this fails the run and says why. */
  takeRoom(payload: Json, replaced?: Json): string | undefined {
    if (payload === replaced) return undefined;
    const [added, removed] = [measure(payload), measure(replaced)];
    const [gained, memory] = [added.bytes - removed.bytes, added.memory - removed.memory];
    this.measuredBytes += Math.abs(gained);
    // A full run must still be able to clean up.
    const room = this.limits.runBytes + (this.head.stopping ? this.limits.payloadBytes : 0);
    const isWithinLimit = gained <= 0 || this.bytes + gained <= room;
    if (isWithinLimit && (memory <= 0 || this.takeMemory(memory))) {
      this.bytes += gained;
      return undefined;
    }
    const error = isWithinLimit
      ? outOfMemory(this.base.maxMemory)
      : overLimit("The size of the run's inputs and outputs", "runBytes", this.limits);
    this.isOutOfRoom = true;
    this.later(undefined, () => endRun(this, { status: "failed", error, final: true }));
    return error;
  }

  branch(split: Attempt, branch: number, first: Node): void {
    if (this.countHolders(split.token) > this.limits.fanOut) {
      throw new RangeError(overLimit("The number of branches", "fanOut", this.limits));
    }
    this.arrive(first, { parent: split.token.parent, index: split.token.index, split: split.seq, branch }, split.seq);
  }

  openScope(container: Attempt, index: number, first: Node): void {
    this.arrive(first, scopeToken(container, index), container.seq);
  }

  arrive(node: Node, token: Token, from: number, retry?: Retry): void {
    // A branch made earlier in this step may have ended the run.
    if (this.head.stopping && !isCleaningUp(this, token)) return;
    const latest = this.latestOfToken(node.name, token);
    const visit = retry?.of.visit ?? (latest?.rewound?.visits ?? latest?.visit ?? 0) + 1;
    const retries = retry ? retry.of.retries + 1 : 0;
    const attempt = new MutableAttempt(
      { seq: ++this.lastSeq, task: node.name, token, from, visit, retries },
      this.nowMs,
    );
    attempt.delayMs = retry?.delayMs ?? 0;
    attempt.priority = node.priority ?? this.attempt(token.parent)?.priority;
    attempt.successes = successesThrough(latest) || undefined;
    let kept: Attempt | undefined;
    try {
      this.checkVisit(node, attempt);
      node.kind.prepare?.(this, attempt);
      kept = findEarlierWork(this, node, attempt);
    } catch (error) {
      this.add(attempt);
      this.fault(error, attempt);
      return;
    }
    this.add(attempt);
    const problem = payloadProblem("The task's input", attempt.input, this.limits) ?? this.takeRoom(attempt.input);
    if (problem) {
      this.measuredBytes += this.limits.payloadBytes;
      attempt.input = {};
      this.finish(attempt, { status: "failed", error: problem, final: true });
    } else if (kept) keep(this, attempt, kept);
    else if (attempt.delayMs > 0) attempt.dueAt = this.nowMs + attempt.delayMs;
    else if (node.kind.eager) this.enter(attempt);
    else this.later(attempt, () => this.enterOrPark(attempt));
  }

  private enterOrPark(attempt: MutableAttempt): void {
    // Entering may make an output, or a whole slice of further attempts.
    const isOver = this.changed.size > 2 * this.slice || this.measuredBytes > this.limits.payloadBytes + BYTES_PER_STEP;
    if ((this.isSpent || isOver) && attempt.status === "waiting") attempt.dueAt = this.nowMs;
    else this.enter(attempt);
  }

  private checkVisit(node: Node, { seq, task, visit }: Attempt): void {
    if (seq >= MAX_ATTEMPTS) throw new RangeError(`A run cannot have more than ${MAX_ATTEMPTS} attempts`);
    if (visit <= (node.maxVisits ?? this.limits.visits)) return;
    if (node.maxVisits)
      throw new RangeError(`"${task}" was reached more often than its max_visits of ${node.maxVisits}`);
    throw new RangeError(overLimit(`The number of visits to "${task}"`, "visits", this.limits));
  }

  enter(waiting: Attempt): void {
    const attempt = this.edit(waiting);
    this.catchUp(attempt);
    if (attempt.status === "waiting" && attempt.outdated) this.guard(attempt, () => prepareAnew(this, attempt));
    if (attempt.status !== "waiting") return;
    attempt.dueAt = undefined;
    if (holdBack(this, attempt) || joinLine(attempt, this.nowMs)) return;
    attempt.status = "running";
    attempt.enteredAt ??= this.nowMs;
    if (!attempt.job) attempt.startedAt ??= this.nowMs;
    this.guard(attempt, () => {
      const { enter, again = enter } = this.nodeOf(attempt).kind;
      (attempt.reviving ? again : enter)(this, attempt);
      this.graph.entered?.(this, attempt);
    });
  }

  resume(target: Attempt | undefined, cue: Cue): void {
    this.catchUp(target && this.attempt(target.seq));
    const current = target && this.attempt(target.seq);
    if (current?.enteredAt === undefined || hasEnded(current.status)) return;
    const attempt = this.edit(current);
    if (!attempt.cleaning) this.guard(attempt, () => this.nodeOf(attempt).kind.resume?.(this, attempt, cue));
    else if (cue.type === "scopeEnded" && this.countHolders(cleanupToken(attempt.seq)) === 0)
      this.closeAfterCleanup(attempt, attempt.cleaning);
  }

  private closeAfterCleanup(attempt: MutableAttempt, own: Outcome): void {
    const outcome = afterCleanup(this, attempt.seq, own);
    // A group may fail only now, by its `finally`.
    const undoes = outcome.status !== "succeeded" && !this.nodeOf(attempt).kind.keepsParts;
    if (!undoes || !undoNextIn(this, scopeToken(attempt, 0))) this.close(attempt, outcome);
  }

  finish(open: Attempt, given: Outcome): void {
    const attempt = this.edit(open);
    if (hasEnded(attempt.status) || attempt.cleaning) return;
    const decided = attempt.stopping ? afterStopping(attempt.stopping.outcome, given) : given;
    const output = decided.output === undefined ? given.output : decided.output;
    const problem =
      this.roomFor("The task's output", output, attempt.output) ??
      this.roomFor("The list of the task's files", given.files, attempt.files);
    if (problem) this.measuredBytes += this.limits.payloadBytes;
    const outcome: Outcome = problem ? { status: "failed", error: problem, final: true } : decided;
    if (!problem) this.hideIfSecret(attempt, { ...decided, output, files: given.files });
    if (!problem && output !== undefined) attempt.output = output;
    if (!problem && given.files) attempt.files = given.files;
    attempt.dueAt = undefined;
    endClaim(attempt);
    if (attempt.enteredAt !== undefined && outcome.status === "succeeded") noteKeptInside(this, attempt);
    if (attempt.enteredAt !== undefined) owe(this, attempt, decided, !problem);
    const cleanup =
      attempt.enteredAt === undefined || this.head.stopping?.force ? undefined : this.nodeOf(attempt).finally;
    if (!cleanup) {
      this.close(attempt, outcome);
      return;
    }
    attempt.cleaning = { ...outcome, output: undefined, files: undefined };
    attempt.status = attempt.stopping && outcome.status === "canceled" ? "canceling" : "running";
    this.openScope(attempt, CLEANUP, cleanup);
  }

  /** Gives what is wrong, if the run cannot keep it. */
  private roomFor(subject: string, payload: Json | undefined, replaced: Json = null): string | undefined {
    return payload ? (payloadProblem(subject, payload, this.limits) ?? this.takeRoom(payload, replaced)) : undefined;
  }

  private close(attempt: MutableAttempt, outcome: Outcome): void {
    attempt.status = outcome.status;
    attempt.error = outcome.error;
    attempt.cause = outcome.cause;
    attempt.final ||= outcome.final;
    if (outcome.retryAfterMs) attempt.job &&= { ...attempt.job, retryAfterMs: outcome.retryAfterMs };
    if (isUnconfirmedStop(outcome)) this.barRetriesAround(attempt);
    attempt.endedAt = this.nowMs;
    attempt.standstills = withClockGoing(attempt, this.nowMs);
    attempt.cleaning = undefined;
    if (attempt.stopping?.drop) {
      endToken(this, attempt, "dropped");
      return;
    }
    attempt.stopping = undefined;
    this.later(attempt, () => leave(this, attempt));
  }

  /** The retry of a split, a container or a calling run would start the work again too. */
  private barRetriesAround(unconfirmed: Attempt): void {
    for (let at = this.around(unconfirmed.token); at; at = this.around(at.token)) this.edit(at).final = true;
    this.editHead().hasUnconfirmedStop = true;
  }

  stop(holder: Attempt, outcome: Outcome, drop = false): void {
    if (this.attempt(holder.seq)?.exit !== undefined) return;
    const attempt = this.edit(holder);
    if (hasEnded(attempt.status)) {
      if (drop) endToken(this, attempt, "dropped");
      return;
    }
    const isRepeat = attempt.stopping !== undefined;
    if (!attempt.stopping || (drop && !attempt.stopping.drop)) attempt.stopping = { outcome, drop };
    const force = this.head.stopping?.force;
    if (attempt.cleaning && force) this.cancelAll(this.holders(cleanupToken(attempt.seq)), attempt);
    if (attempt.cleaning || (isRepeat && !force)) return;
    attempt.status = "canceling";
    attempt.dueAt = undefined;
    if (attempt.enteredAt === undefined || (this.nodeOf(attempt).kind.cancel?.(this, attempt) ?? true)) {
      this.finish(attempt, outcome);
    }
  }

  cancelAll(holders: Iterable<Attempt>, owner?: Attempt): void {
    cancelAll(this, holders, owner?.seq ?? 0);
  }

  unpark(fork?: Attempt): void {
    unpark(this, fork?.seq);
  }

  catchUp(attempt: Attempt | undefined): void {
    catchUp(this, attempt);
  }

  later(attempt: Attempt | undefined, work: () => void): void {
    this.agenda.push({ attempt, work });
  }

  guard(attempt: Attempt | undefined, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.fault(error, attempt);
    }
  }

  /** A broken expression or limit fails the run itself: an edge meant for a task's failure must not hide it. */
  private fault(error: unknown, attempt: Attempt | undefined): void {
    this.seen = undefined;
    const outcome: Outcome = { status: "failed", error: messageOf(error), final: true };
    if (attempt && isCleaningUp(this, attempt.token)) {
      // It fails that one task instead, so that the rest of the cleanup still runs.
      const hadEnded = hasEnded(attempt.status);
      if (hadEnded) Object.assign(attempt, outcome);
      this.stop(attempt, outcome, hadEnded);
      return;
    }
    if (attempt && !hasEnded(attempt.status)) this.stop(attempt, outcome, true);
    endRun(this, outcome);
  }

  /** Does all that is on the agenda, sets the timers, and gives the changes. */
  settle(): Step {
    for (const { attempt, work } of this.agenda) this.guard(attempt, work);
    const attempts = [...this.changed.values()];
    for (const attempt of attempts) attempt.wakeAt = attemptWakeAt(this, attempt);
    const head = this.head === this.base.head ? undefined : this.editHead();
    if (head) head.wakeAt = runWakeAt(this.graph, head);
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
