import { setImmediate as nextTurn } from "node:timers/promises";
import type { RunEvent } from "../../engine/events.ts";
import type { Host } from "../../engine/kind.ts";
import { type Attempt, CANCELED, hasEnded, newHead } from "../../engine/run.ts";
import { Run } from "../../engine/state.ts";
import { step } from "../../engine/step.ts";
import { member } from "../../expressions/json.ts";
import { Agenda, type Entry } from "../../service/runs/agenda.ts";
import { type Command, RESUME } from "../commands.ts";
import { itemPathOf } from "../control/control.ts";
import type { FlowGraph } from "../model.ts";
import type { Field } from "../read/field.ts";
import { agentsOf } from "../testing/agents-of-run.ts";
import { asksAlike } from "../values/request.ts";
import { readBesideSecrets } from "../values/sealing.ts";
import { canonical, isTemplated } from "../values/values.ts";
import { isApproval } from "../verbs/approval.ts";
import { readsClockOrChance } from "../verbs/script.ts";
import { awaitedName } from "../verbs/signal.ts";
import { Counterparts } from "./counterparts.ts";
import { eventFor, type Happening, isExcuse, type Recording } from "./recording.ts";
import { launchAgain, type Stage } from "./start.ts";
import { type Course, type Due, Timing } from "./timing.ts";

/** After this many events, the server's other work gets a turn. */
const EVENTS_PER_TURN = 200;
/** How many events it may take beyond the recorded ones, as for timers that the new text has. */
const SPARE_EVENTS = 50_000;
/** What the journal does not have comes after all that it has for that moment. */
const RANK = { unrecorded: 2 ** 40, last: 2 ** 41 };

/** Why it stopped: a task has never run there, had another input, calls a flow that changes, was stopped early, or loops. */
export type Lack = { attempt: Attempt; reason: "new" | "input" | "called" | "stopped" | "endless" };

/**
 * Plays a stored run through another text. Each attempt is told what its counterpart was told, as long after its entry.
 * What happened to the whole run happens at its recorded time. So where nothing differs, every step is the recorded one.
 */
export class Replay {
  readonly run: Run;
  readonly counterparts: Counterparts;
  lack: Lack | undefined;
  private readonly graph: FlowGraph;
  private readonly agenda = new Agenda();
  private readonly courses = new Map<number, Course>();
  private readonly timing: Timing;
  private readonly planned = new Map<string, Due | undefined>();
  private nowMs: number;
  private readonly course: Course;
  /** The retry that comes once the run has ended. */
  private revival: Happening | undefined;

  /** Throws a Refusal if the new text would not have started the run. */
  constructor(
    readonly recording: Recording,
    private readonly stage: Stage,
  ) {
    const { head, attempts } = recording;
    this.nowMs = head.createdAt;
    this.run = new Run(newHead(head.id, launchAgain(head, stage), head.createdAt));
    this.counterparts = new Counterparts(attempts);
    this.timing = new Timing(recording, this.run, this.counterparts, stage);
    const life = { happenings: recording.happenings, endedAt: head.endedAt, outcome: undefined, wasStopped: false };
    this.course = { life, number: 0, shiftMs: 0, hasBegun: true };
    this.graph = { ...stage.after.graph, hosts: () => this.hosts() };
  }

  /** Goes on until the run has ended, has caught up with its record, or lacks a result. */
  async play(): Promise<void> {
    const [first] = this.recording.happenings;
    // A cancel may overtake the call that starts a run.
    if (first?.type !== "cancel") this.plan(first?.at ?? this.nowMs, -1, () => this.send({ type: "start" }));
    this.planOutside(0);
    const most = 4 * this.recording.journal.length + SPARE_EVENTS;
    for (let events = 1; !this.lack; events++) {
      if (events % EVENTS_PER_TURN === 0) await nextTurn();
      const entry = this.agenda.takeNext();
      if (!entry) return;
      if (entry.isWanted?.() === false) continue;
      this.nowMs = entry.atMs;
      await entry.act();
      if (events > most) this.lack ??= { attempt: this.run.attempt(this.run.lastSeq) as Attempt, reason: "endless" };
    }
  }

  private plan(atMs: number, rank: number, act: Entry["act"], isWanted?: Entry["isWanted"]): Entry {
    const entry = { atMs: Math.max(atMs, this.nowMs), rank, act, isWanted };
    this.agenda.add(entry);
    return entry;
  }

  private send(event: RunEvent | undefined, happening?: Happening): void {
    if (!event) return;
    const [{ run, recording }, nowMs] = [this, this.nowMs - (happening?.behindMs ?? 0)];
    const { lastSeq } = run;
    const changes = step(this.graph, run, event, nowMs, () => recording.heldSince(nowMs));
    run.apply(changes);
    for (let seq = lastSeq + 1; seq <= run.lastSeq; seq++) this.counterparts.pair(run.attempt(seq) as Attempt);
    for (const attempt of changes.attempts.toSorted((a, b) => a.seq - b.seq)) this.follow(attempt);
    for (const { body } of changes.messages)
      if (body.type === "call" && body.caller) this.checkCallee(body.caller.attempt, body.call.flow);
    if (changes.head) this.planOwn(0, this.course);
    if (hasEnded(run.head.status)) this.planRevival();
  }

  /** Plans what came to the run from outside, up to its next retry. */
  private planOutside(fromRank: number): void {
    for (const happening of this.recording.happenings.filter(({ rank }) => rank >= fromRank)) {
      const { type, at, rank, intervention } = happening;
      const command = this.recording.signals.get(rank);
      const plan = (event: RunEvent): Entry =>
        this.plan(at + this.course.shiftMs, rank, () => this.send(event, happening));
      if (command) plan({ type: "control", command });
      else if (type === "pause" || type === "resume" || type === "holdsChanged") plan({ type });
      else if (type === "cancel")
        plan({ type, force: happening.force ?? intervention?.action === "canceled by force" });
      else if (type === "control" && (!intervention || intervention.action === "retried" || isExcuse(happening))) {
        this.revival = happening;
        return;
      }
    }
  }

  private planRevival(): void {
    const { revival } = this;
    if (!revival) return;
    this.revival = undefined;
    this.plan(revival.at + this.course.shiftMs, revival.rank, () => {
      this.course.shiftMs = this.nowMs - revival.at;
      this.planOutside(revival.rank + 1);
      const command = this.commandFor(revival);
      // Nobody would have retried a run that did not fail.
      const isNeedless =
        this.run.head.status === "succeeded" && command.op === "retry" && !command.items && !command.from;
      if (isNeedless) this.planRevival();
      else this.send({ type: "control", command }, revival);
    });
  }

  /** A run that no longer fails where it did before its migration comes past that retry without it. */
  private passRevivals({ seq, createdAt }: Attempt, { shiftMs }: Course): void {
    if (seq <= (this.recording.head.migrations?.[0]?.lastSeq ?? seq)) return;
    while (this.revival && this.revival.at <= createdAt) {
      const { rank } = this.revival;
      this.revival = undefined;
      this.course.shiftMs = shiftMs;
      this.planOutside(rank + 1);
    }
  }

  private commandFor(revival: Happening): Command {
    if (revival.op === "undo")
      return { op: "undo", caller: revival.intervention ? undefined : this.recording.head.parent?.run };
    if (!revival.intervention) return RESUME;
    const { attempt: seq = 0, note = "" } = revival.intervention;
    const [recorded, played] = [
      this.recording.run.attempt(seq),
      this.run.attempt(this.counterparts.playedFor(seq) ?? 0),
    ];
    if (recorded?.resolved && isExcuse(revival))
      return { op: "excuse", attempt: played?.seq ?? 0, resolved: recorded.resolved, output: recorded.output };
    const [, from, item, failed] = /^(?:from ([^,]+)|item (\d+)|(the failed items))/.exec(note) ?? [];
    if (from) return { op: "retry", from };
    const items = this.run.head.status === "succeeded" && (played ?? item ?? failed) !== undefined;
    if (played) return { op: "retry", items, path: itemPathOf(this.run, this.graph, played) };
    return { op: "retry", items, ...(item && { item: Number(item) }) };
  }

  /** Plans what an attempt needs after a change. */
  private follow(attempt: Attempt): void {
    const { seq, status, enteredAt, cleaning } = attempt;
    const recorded = this.counterparts.recordedFor(seq);
    const course = recorded && this.courseOf(attempt, recorded);
    if (recorded && course) this.passRevivals(recorded, course);
    this.planOwn(seq, course);
    if (hasEnded(status) || cleaning) return;
    if (recorded && course && !course.hasBegun && (enteredAt !== undefined || recorded.enteredAt === undefined))
      this.begin(attempt, recorded, course);
    if (status === "canceling") this.planStop(attempt, course);
    else if (!recorded && enteredAt !== undefined && needsResult(attempt) && !this.isAhead(attempt)) {
      if (isComputable(attempt)) this.planScript(attempt, this.nowMs, -1, "new");
      else this.planLack(attempt, this.nowMs, "new");
    }
  }

  private courseOf({ seq, gaps = [], createdAt }: Attempt, recorded: Attempt): Course {
    const [known, number] = [this.courses.get(seq), gaps.length];
    if (known?.number === number) return known;
    const shiftMs = (gaps.at(-1)?.to ?? createdAt) - (recorded.gaps?.[number - 1]?.to ?? recorded.createdAt);
    const course = { life: this.recording.lifeOf(recorded, number), number, shiftMs, hasBegun: false };
    this.courses.set(seq, course);
    return course;
  }

  private begin(attempt: Attempt, recorded: Attempt, course: Course): void {
    const [{ seq, enteredAt }, { life }] = [attempt, course];
    course.hasBegun = true;
    // The record has only the last entry of one that entered more than once.
    const hasOneEntry = !recorded.gaps && !life.happenings.some(({ type }) => type === "throttle");
    if (enteredAt !== undefined && recorded.enteredAt !== undefined && hasOneEntry)
      course.shiftMs = enteredAt - recorded.enteredAt;
    if (life.outcome && recorded.startedAt !== undefined && needsResult(attempt) && !this.isAlike(attempt, recorded)) {
      if (isComputable(attempt) && !life.wasStopped && !recorded.resolved) {
        const { at = 0, rank = -1 } = life.happenings.findLast(({ type }) => type === "executed") ?? {};
        this.planScript(attempt, at + course.shiftMs, rank, "input");
      } else this.lack ??= { attempt, reason: "input" };
      return;
    }
    for (const happening of life.happenings) {
      const act = (): void => {
        const played = this.run.attempt(seq) as Attempt;
        // A sweep has yet to reach it with a cancel, and the event will.
        const isStopping =
          played.status === "canceling" || hasEnded(played.status) || this.run.head.sweep !== undefined;
        this.send(eventFor(happening, recorded, life, played, isStopping), happening);
      };
      this.plan(happening.at + course.shiftMs, happening.rank, act, () => this.courses.get(seq) === course);
    }
    if (life.endedAt !== undefined) this.planLack(attempt, life.endedAt + course.shiftMs, "stopped");
  }

  private planScript(attempt: Attempt, atMs: number, rank: number, reason: Lack["reason"]): void {
    const { seq, input } = attempt;
    const act = async (): Promise<void> => {
      const outcome = await this.stage.runScript(input);
      if (!outcome) this.lack ??= { attempt, reason };
      this.send(outcome && { type: "claim", attempt: seq, server: "replay" });
      this.send(outcome && { type: "executed", attempt: seq, outcome });
    };
    this.plan(atMs, rank, act, () => this.run.attempt(seq)?.status === "queued");
  }

  private isAlike(attempt: Attempt, recorded: Attempt): boolean {
    const [before, after] = [
      this.stage.before.graph.taskOf(recorded, this.recording.run).field,
      this.graph.taskOf(attempt, this.run).field,
    ];
    const callee = (task: Field): string =>
      canonical(["flow", "trigger", "wait"].map((key) => calleePart(task.get("call"), key)));
    return asksAlike(attempt, recorded) && callee(before) === callee(after);
  }

  /** A call's attempt does not keep which flow an expression chose, but the called run does. */
  private checkCallee(seq: number, flow: string): void {
    const [attempt, child] = [this.run.attempt(seq), this.counterparts.recordedFor(seq)?.child];
    const call = attempt && this.graph.taskOf(attempt, this.run).field.get("call");
    if (!attempt || !child || !call) return;
    const [isChosen, waits] = [isTemplated(call.main("flow")), call.get("wait")?.value !== false];
    this.plan(this.nowMs, -1, async () => {
      if (isChosen && ((await this.stage.flowOf(child)) ?? flow) !== flow) this.lack ??= { attempt, reason: "input" };
      else if (waits && !(await this.stage.endsAlike(child, flow))) this.lack ??= { attempt, reason: "called" };
    });
  }

  /** If the attempt still waits for the world then, the record has nothing more for it. */
  private planLack(open: Attempt, atMs: number, reason: Lack["reason"]): void {
    const [{ seq }, { head, readAt }] = [open, this.recording];
    // Any signal that the run was ever sent may still end a wait.
    const lastSignalMs = awaitedName(open) === undefined ? atMs : (head.endedAt ?? readAt) + this.course.shiftMs;
    const lastMs = Math.max(atMs, lastSignalMs);
    const course = this.courses.get(seq);
    const waits = (): boolean => {
      const attempt = this.run.attempt(seq) as Attempt;
      const isOpen = (attempt.status === "queued" || attempt.status === "running") && !attempt.cleaning;
      return isOpen && needsResult(attempt) && this.courses.get(seq) === course;
    };
    const act = (): void => {
      this.lack ??= { attempt: this.run.attempt(seq) as Attempt, reason };
    };
    this.plan(lastMs, reason === "new" && lastMs === atMs ? -1 : RANK.last, act, waits);
  }

  /** Whether it only lies ahead of a run that is still going: the token that it would come from has not moved on yet. */
  isAhead({ from }: Attempt): boolean {
    const [played, recorded] = [this.run.attempt(from), this.counterparts.recordedFor(from)];
    if (!played || hasEnded(this.recording.head.status)) return false;
    if (!recorded) return this.isAhead(played);
    const isEach = this.graph.taskOf(played, this.run).verb === "each" && !hasEnded(played.status);
    return recorded.exit === undefined && (played.status === "succeeded" || isEach);
  }

  /** Work that the record did not stop there is taken to stop at once. */
  private planStop({ seq: attempt, job, child }: Attempt, course: Course | undefined): void {
    const { happenings = [], endedAt, wasStopped } = course?.life ?? {};
    const recorded = this.counterparts.recordedFor(attempt);
    const isRecorded = wasStopped || recorded?.stopping || happenings.some(({ type }) => type === "overran");
    if (isRecorded && endedAt === undefined) return;
    const event: RunEvent | undefined = job?.server
      ? { type: "executed", attempt, outcome: CANCELED }
      : child === undefined
        ? undefined
        : { type: "childEnded", attempt, child, outcome: { ...CANCELED, output: {} } };
    const atMs = isRecorded ? (endedAt ?? 0) + (course?.shiftMs ?? 0) : this.nowMs;
    const isWanted = (): boolean => this.run.attempt(attempt)?.status === "canceling";
    if (event) this.plan(atMs, (isRecorded && happenings.at(-1)?.rank) || -1, () => this.send(event), isWanted);
  }

  /** Plans the grant and the timer of an attempt, or with 0 of the run. Either takes the place of the one before. */
  private planOwn(seq: number, course: Course | undefined): void {
    for (const type of ["grant", "wake"] as const) {
      const [key, due] = [`${type} ${seq}`, this.timing[type](seq, course, this.nowMs)];
      this.planned.set(key, due);
      if (!due) continue;
      const act = (): void => {
        this.timing.use(due);
        // The journal has no heartbeats. A worker was alive, unless the record says that it was lost.
        if (type === "wake" && this.run.attempt(seq)?.job?.queue && course?.life.outcome?.cause !== "lost")
          this.send({ type: "heartbeat", attempt: seq });
        this.send({ type, attempt: seq }, due.happening);
      };
      this.plan(due.atMs, due.happening?.rank ?? RANK.unrecorded, act, () => this.planned.get(key) === due);
    }
  }

  /** The agents that the run went through, or if it never asked, those that there are now. */
  private hosts(): Host[] {
    const { before, hosts } = this.stage;
    const met = agentsOf(this.recording.run, before.graph);
    if (!met) return hosts;
    return Object.entries(met).map(([name, labels]) => ({
      name,
      labels: { ...hosts.find((host) => host.name === name)?.labels, ...labels },
    }));
  }
}

function needsResult(attempt: Attempt): boolean {
  return Boolean(attempt.job ?? attempt.child) || isApproval(attempt) || awaitedName(attempt) !== undefined;
}

/** A script touches nothing, so it may be run in place of a result that was not recorded. */
function isComputable(attempt: Attempt): boolean {
  const isScript = attempt.job?.executor === "script" && readBesideSecrets(attempt).length === 0;
  return isScript && !readsClockOrChance(String(member(attempt.input, "code")));
}

function calleePart(call: Field | undefined, key: string): string | null {
  const field = key === "flow" ? call?.main(key) : call?.get(key);
  return field && !(key === "flow" && isTemplated(field)) ? field.text : null;
}
