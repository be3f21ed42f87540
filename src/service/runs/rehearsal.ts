import { randomUUID } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Call, CallMessage, Message, RunEvent, Step } from "../../engine/events.ts";
import type { Graph } from "../../engine/graph.ts";
import { attemptId, runId } from "../../engine/ids.ts";
import { priorityOf, waitsFor } from "../../engine/lines.ts";
import { type Attempt, type Caller, hasEnded, type Launch, newHead, type Outcome } from "../../engine/run.ts";
import { Run } from "../../engine/state.ts";
import { NO_MASK } from "../../expressions/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Executor } from "../../tasks/executor.ts";
import { NO_FILES } from "../../tasks/run-files.ts";
import { Agenda, type Entry } from "./agenda.ts";
import { RehearsedRates } from "./rehearsed-rates.ts";

/** Each event is one, and so is each attempt that it makes. */
const MAX_STEPS = 100_000;
/** After this many, the server's other work gets a turn. */
const STEPS_PER_TURN = 200;

/** The order of what is due at one time: an attempt is asked about at rest, and before its timers or calls settle it. */
const RANK = { own: 0, answer: 1, question: 2, world: 3, outside: 4 };

/** What happens to an attempt, and how long from now. */
export type Answer = { afterMs: number; event: RunEvent }[];

export interface CompiledLaunch {
  launch: Launch;
  graph: Graph;
}

export interface RehearsalOptions {
  startMs: number;
  /** These really run, and take no time. Nothing else touches the world. */
  executors: ReadonlyMap<string, Executor>;
  /** Finds the flow that a task calls, or throws a Refusal. */
  find(call: Call): Promise<CompiledLaunch>;
  /**
   * Is asked about each open attempt when it changes, and again when its answer is used up. An empty answer leaves it
   * to go on by itself. Undefined says that nobody will end it: its run then stays as it is, so that no timeout hides that.
   */
  answer(live: RunSnapshot, attempt: Attempt): Answer | undefined;
  /** Whether `answer` ends this attempt, in place of its executor or of the flow that it calls. */
  isMocked?(live: RunSnapshot, attempt: Attempt): boolean;
  /** Is told of each step, with the number of the run's last attempt before it. */
  onStep?(live: RunSnapshot, step: Step, lastSeqBefore: number): void;
  /** The first run's id. */
  id?: string;
  maxSteps?: number;
  signal: AbortSignal;
}

/** Plays a run and those that it waits for, in memory and on a clock that jumps. Locks are granted at once, rates in time. */
export class Rehearsal {
  private readonly runs = new Map<string, RunSnapshot>();
  private readonly agenda = new Agenda();
  /** By run, the attempts to ask about. */
  private readonly questions = new Map<string, Set<number>>();
  /** The ids of the attempts whose answer is under way. */
  private readonly answering = new Set<string>();
  private readonly stalled = new Set<string>();
  /** The stalled runs and those that wait for them. Their timers stand still. */
  private readonly timeless = new Set<string>();
  /** By id, the callers of the runs that a mock stands in for. */
  private readonly mockedCalls = new Map<string, Caller>();
  private readonly rates = new RehearsedRates((delayMs, act) =>
    this.plan(this.nowMs + delayMs, RANK.world, () => act(this.nowMs)),
  );
  nowMs: number;
  private steps = 0;

  constructor(private readonly options: RehearsalOptions) {
    this.nowMs = options.startMs;
  }

  /** Resolves with the run once it has ended or nothing more can happen. Throws when aborted or out of steps. */
  async play(compiled: CompiledLaunch): Promise<RunSnapshot> {
    const { id = runId(this.nowMs, randomUUID().slice(-12)), maxSteps = MAX_STEPS } = this.options;
    this.start(id, compiled);
    let yieldedAt = 0;
    while (!hasEnded(this.live(id).run.head.status)) {
      if (this.steps >= yieldedAt + STEPS_PER_TURN) {
        yieldedAt = this.steps;
        await nextTurn();
      }
      this.options.signal.throwIfAborted();
      if (this.steps > maxSteps) throw new Refusal("invalid", `The test did not end within ${maxSteps} steps.`);
      const entry = this.agenda.takeNext();
      if (!entry) break;
      if (entry.isWanted?.() === false) continue;
      this.nowMs = entry.atMs;
      await entry.act();
    }
    return this.live(id);
  }

  /** One of the runs that have been started. */
  live(id: string): RunSnapshot {
    const live = this.runs.get(id);
    if (!live) throw new Error(`The rehearsal has no run ${id}`);
    return live;
  }

  /** Sends an event after a while, once all else that is due by then has happened. */
  sendLater(id: string, afterMs: number, event: RunEvent): void {
    this.plan(this.nowMs + afterMs, RANK.outside, () => this.send(id, event));
  }

  private start(id: string, { launch, graph }: CompiledLaunch): void {
    const run = new Run(newHead(id, launch, this.nowMs));
    this.runs.set(id, new RunSnapshot({ run, graph, version: 0, logCount: 0 }, this.nowMs));
    this.send(id, { type: "start" });
  }

  private plan(atMs: number, rank: number, act: Entry["act"], isWanted?: Entry["isWanted"]): void {
    this.agenda.add({ atMs: Math.max(atMs, this.nowMs), rank, act, isWanted });
  }

  private send(id: string, event: RunEvent): void {
    const known = this.runs.get(id);
    if (!known) return;
    const live = new RunSnapshot(known.loaded, this.nowMs);
    const { head, lastSeq } = live.run;
    const step = live.preview(event);
    live.run.apply(step);
    this.steps += 1 + live.run.lastSeq - lastSeq;
    this.options.onStep?.(live, step, lastSeq);
    if (live.run.head !== head) this.follow(id, 0);
    for (const { seq } of step.attempts) this.follow(id, seq);
    for (const message of step.messages) this.plan(this.nowMs, RANK.world, () => this.deliver(message));
  }

  /** Plans what a changed attempt needs, or with 0 the run itself. */
  private follow(id: string, seq: number): void {
    const { run } = this.live(id);
    const attempt = run.attempt(seq);
    const asker = attempt ?? run.head;
    const { rate, wakeAt, status } = asker;
    if (wakeAt !== undefined) {
      // A step that has done enough leaves tokens on timers that are due at once, after a task or before one.
      const isParked = hasEnded(status) || (status === "waiting" && wakeAt <= this.nowMs);
      this.plan(
        wakeAt,
        isParked ? RANK.own : RANK.world,
        () => this.send(id, { type: "wake", attempt: seq }),
        () => (attempt ? run.attempt(seq) : run.head)?.wakeAt === wakeAt && (isParked || !this.timeless.has(id)),
      );
    }
    if (hasEnded(status)) return;
    const isMocked = attempt && this.options.isMocked?.(this.live(id), attempt);
    const executor = isMocked ? undefined : this.options.executors.get(attempt?.job?.executor ?? "");
    const grant = (): void => this.send(id, { type: "grant", attempt: seq });
    const awaited = (): ReturnType<typeof waitsFor> => waitsFor(run.attempt(seq) ?? run.head);
    if (awaited() === "lock") this.plan(this.nowMs, RANK.own, grant, () => awaited() === "lock");
    else if (rate && awaited())
      this.rates.join({ rate, priority: priorityOf(asker, run.head), isWaiting: () => awaited() === "rate", grant });
    else if (executor && status === "queued") this.plan(this.nowMs, RANK.own, () => this.execute(id, seq, executor));
    else if (attempt && !executor) this.askLater(id, seq);
  }

  private async execute(id: string, seq: number, executor: Executor): Promise<void> {
    const attempt = this.live(id).run.attempt(seq);
    if (attempt?.status !== "queued") return;
    const { signal } = this.options;
    const ignore = async (): Promise<void> => {};
    this.send(id, { type: "claim", attempt: seq, server: "rehearsal" });
    const context = {
      runId: id,
      attemptId: attemptId(id, seq),
      force: signal,
      mask: NO_MASK,
      files: NO_FILES,
      log: ignore,
      keep: ignore,
      reserve: ignore,
    };
    const outcome = await executor
      .run(attempt.input, signal, context)
      .catch((error: Error): Outcome => ({ status: "failed", error: error.message }));
    this.send(id, { type: "executed", attempt: seq, outcome });
  }

  private askLater(id: string, seq: number): void {
    if (this.stalled.has(id) || this.answering.has(attemptId(id, seq))) return;
    if (!this.questions.has(id)) this.plan(this.nowMs, RANK.question, () => this.ask(id));
    this.questions.set(id, (this.questions.get(id) ?? new Set<number>()).add(seq));
  }

  private ask(id: string): void {
    const live = this.live(id);
    const answers = [...(this.questions.get(id) ?? [])]
      .flatMap((seq) => live.run.attempt(seq) ?? [])
      .filter(({ status }) => !hasEnded(status))
      .map((attempt) => ({ seq: attempt.seq, answer: this.options.answer(live, attempt) }));
    this.questions.delete(id);
    if (answers.some(({ answer }) => !answer)) this.stall(id);
    else for (const { seq, answer = [] } of answers) this.planAnswer(id, seq, answer);
  }

  private planAnswer(id: string, seq: number, answer: Answer): void {
    const { run } = this.live(id);
    const isOpen = (): boolean => !hasEnded(run.attempt(seq)?.status ?? "canceled");
    for (const [index, { afterMs, event }] of answer.entries()) {
      this.answering.add(attemptId(id, seq));
      const act = (): void => {
        this.send(id, event);
        if (index < answer.length - 1) return;
        this.answering.delete(attemptId(id, seq));
        this.askLater(id, seq);
      };
      this.plan(this.nowMs + afterMs, RANK.answer, act, isOpen);
    }
  }

  private stall(id: string): void {
    this.stalled.add(id);
    for (let at: string | undefined = id; at; at = this.live(at).run.head.parent?.run) this.timeless.add(at);
  }

  /** Notices go nowhere, since they are for what lies outside the runs. */
  private async deliver({ to, body }: Message): Promise<void> {
    const caller = this.mockedCalls.get(to);
    if (body.type === "call") await this.call(to, body);
    else if (caller && body.type === "cancel") this.tell(caller, to, { status: "canceled" });
    else if (body.type !== "notice" && body.type !== "cascade" && body.type !== "publication") this.send(to, body);
  }

  private tell({ run, attempt }: Caller, child: string, outcome: Outcome): void {
    this.send(run, { type: "childEnded", attempt, child, outcome });
  }

  /** A run that nobody waits for is found but not played, since nothing that it does can reach its caller. */
  private async call(child: string, { call, caller, wait, depth }: CallMessage): Promise<void> {
    const calling = caller && this.live(caller.run).run.attempt(caller.attempt);
    if (!caller || !calling || hasEnded(calling.status)) return;
    if (this.options.isMocked?.(this.live(caller.run), calling)) {
      this.mockedCalls.set(child, caller);
      return;
    }
    try {
      const { launch, graph } = await this.options.find(call);
      if (wait) this.start(child, { graph, launch: { ...launch, depth, parent: caller } });
      else this.tell(caller, child, { status: "succeeded", output: { id: child } });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.tell(caller, child, { status: "failed", error: error.message });
    }
  }
}
