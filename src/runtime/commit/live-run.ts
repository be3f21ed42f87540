import type { Effect, Message, RunEvent, Step } from "../../engine/events.ts";
import type { Graph } from "../../engine/graph.ts";
import { familyOf } from "../../engine/lineage.ts";
import { maskedRecord, withMasks } from "../../engine/masked.ts";
import { type Attempt, type HeldSince, hasEnded, type Passed, type RunHead } from "../../engine/run.ts";
import { footprint } from "../../expressions/limits.ts";
import { MASKED, maskOf } from "../../expressions/mask.ts";
import type { AuditEntry } from "../../store/audit.ts";
import { unlessDefault } from "../../store/full-names.ts";
import type {
  Intervention,
  JournalEntry,
  LogEntry,
  Revision,
  RunChanges,
  StoredMessage,
} from "../../store/run-records.ts";
import type { Change } from "../change.ts";
import type { Evaluations } from "../evaluations.ts";
import { passedBy } from "../passed-files.ts";
import { cannotRetryBeside } from "../run-keys.ts";
import { maskedEntry, masksFor, Unopened } from "../sealing/masks.ts";
import { type LoadedRun, RunSnapshot } from "../snapshot.ts";
import { auditEntryFor } from "./audit-entries.ts";
import { cascadeBelow, placeInFamily } from "./family-messages.ts";
import type { HeldKeys } from "./held-keys.ts";

const LOG_ENTRY_BYTES = 256;
/** The run's own row and its journal's. */
const RUN_ROWS = 2;
/** What may hold a secret is searched for it, compressed, and stored twice. */
const SEALING_COST = 4;

/** A run while a batch holds it. What is sent to it shows at once, and is committed with the batch. */
export class LiveRun extends RunSnapshot {
  declare readonly loaded: LoadedRun;
  readonly effects: Effect[] = [];
  readonly messages: StoredMessage[] = [];
  readonly auditEntries: AuditEntry[] = [];
  readonly attempts = new Map<number, Revision<Attempt>>();
  readonly storedHead: RunHead | undefined;
  isRemoved = false;
  passed: Passed[] | undefined;
  /** Its head from before a migration, if commands that are under way may need that version's files. */
  leftWithFiles: RunHead | undefined;
  /** About how much it adds to the commit. */
  writtenBytes = 0;
  private evaluations: Evaluations | undefined;
  private readonly forgotten: number[] = [];
  /** When the first of the rounds began that loops have forgotten. */
  private roundsBeganAt: number | undefined;
  readonly journal: JournalEntry[] = [];
  private readonly logs: LogEntry[] = [];

  /** `willWrite` is told about how many bytes and rows each change adds to the commit. */
  constructor(
    loaded: LoadedRun,
    nowMs: number,
    private readonly willWrite?: (bytes: number, rows: number) => void,
    heldSince?: HeldSince,
    private readonly keys?: HeldKeys,
  ) {
    super(loaded, nowMs, heldSince);
    this.storedHead = loaded.version === 0 ? undefined : loaded.run.head;
  }

  /** For work that can be done again: with `evaluations`, a step in it that is slow throws Unfinished. */
  mayPutOff<T>(evaluations: Evaluations | undefined, work: () => T): T {
    this.evaluations = evaluations;
    try {
      return work();
    } finally {
      this.evaluations = undefined;
    }
  }

  override preview(event: RunEvent): Step {
    const step = (nowMs: number): Step => super.preview(event, nowMs);
    return this.evaluations?.play(this.run.head, event, this.nowMs, step) ?? step(this.nowMs);
  }

  /** Returns false if its event was ignored. */
  apply({ event, by, intervention, logs, ifIgnored, masks, passed, redefine, move, removedBy }: Change): boolean {
    this.addMasks(masks);
    if (redefine) {
      if (this.run.head.unopened) throw new Unopened();
      const { graph, ...definition } = redefine;
      this.run.apply({ head: { ...this.run.head, ...definition }, attempts: [] });
      this.loaded.graph = graph;
    }
    if (move) this.moveTo(move.graph);
    const isApplied = !event || this.send(event, by, intervention, move?.step);
    if (isApplied) this.take(passed);
    // Without its masks, nothing could hide what an entry holds.
    const entries = (isApplied ? logs : ifIgnored?.()) ?? [];
    for (const entry of this.run.head.unopened ? [] : entries) {
      // What will be in a secret output is not known until the task has ended.
      const isHidden = entry.stream !== "baton" && this.run.attempt(entry.attempt)?.isSecret;
      this.logs.push(isHidden ? { ...entry, text: `${MASKED}\n` } : entry);
      this.count(entry.text.length + LOG_ENTRY_BYTES);
    }
    if (removedBy !== undefined) {
      this.isRemoved = true;
      const { namespace, flow, id } = this.run.head;
      this.auditEntries.push({ namespace, by: removedBy, action: "run.delete", target: flow, run: id });
    }
    return isApplied;
  }

  private moveTo(graph: Graph): void {
    const isExecuting = this.run.allAttempts().some(({ job }) => job?.server !== undefined);
    if (isExecuting && this.graph.hasFiles) this.leftWithFiles ??= this.run.head;
    this.loaded.graph = graph;
  }

  /** Its files become the run's with this commit. */
  take(passed: Passed | Passed[] | undefined): void {
    if (passed) this.passed = (this.passed ?? []).concat(passed);
  }

  /** Call it before the run is sent anything that may hold these texts. */
  addMasks(more: readonly string[] | undefined): void {
    const { head } = this.run;
    const masks = more && !head.unopened ? withMasks(head.masks, more) : head.masks;
    if (masks !== head.masks) this.run.apply({ head: { ...head, masks }, attempts: [] });
  }

  /** Returns whether the event changed anything. `by` is who caused it. */
  send(event: RunEvent, by?: string, intervention?: Intervention, previewed?: Step): boolean {
    const { head } = this.run;
    const isForce = event.type === "cancel" && event.force === true;
    // The cascade that reaches a member covers all below it. An operator's also comes for a run that has ended.
    const isFirst = isForce && (by !== undefined || !head.lineage);
    const result = previewed ?? this.preview(isFirst ? { ...event, cascades: true } : event);
    if (head.key !== undefined && !this.takeKeyBack(event, result)) return false;
    const cascades = isFirst && (by !== undefined || result.head !== undefined);
    if (!result.head && result.attempts.length === 0 && result.messages.length === 0 && !cascades) return false;
    // A result that meets a cancel on its way to the attempt only hastens that, and is not taken.
    const reported = event.type === "report" && this.run.head.sweep ? event.attempt : undefined;
    const isOvertaken =
      reported !== undefined &&
      result.attempts.some(
        ({ seq, status, stopping }) =>
          seq === reported && (status === "canceled" || stopping?.drop || this.run.attempt(seq)?.endedAt !== undefined),
      );
    const writtenAttempts = this.attempts.size;
    for (const after of result.attempts) {
      const earlier = this.attempts.get(after.seq);
      this.attempts.set(after.seq, { before: earlier ? earlier.before : this.run.attempt(after.seq), after });
    }
    const rows = this.attempts.size - writtenAttempts + result.messages.length + (this.journal.length ? 0 : RUN_ROWS);
    // What a rerun replaces keeps its log.
    const isRevival = event.type === "control" || head.sweep?.revival;
    for (const { seq, createdAt } of result.forgotten) {
      if (!isRevival) this.roundsBeganAt = Math.min(this.roundsBeganAt ?? createdAt, createdAt);
      this.attempts.delete(seq);
      this.forgotten.push(seq);
    }
    if (event.type === "childEnded") this.take(passedBy({ run: event.child }, event.outcome.output));
    const publish = this.graph.publisher?.();
    const attempts = publish ? result.attempts.map((after) => ({ before: this.run.attempt(after.seq), after })) : [];
    const { received } = this.run;
    this.run.apply(result);
    this.count(this.run.received - received, rows);
    // The head is written whole, once.
    if (result.head && head === this.storedHead) this.count(footprint(head.extra));
    for (const effect of result.effects) this.effects.push(effect);
    const { masks } = this.run.head;
    const endedByForce = (isForce || head.stopping?.force) && hasEnded(this.run.head.status);
    for (const message of result.messages) this.post(message, masksFor(message, masks), endedByForce);
    if (cascades) this.post(cascadeBelow(head.id, familyOf(head)));
    for (const body of publish?.({ nowMs: this.nowMs, event, run: this.run, before: head, attempts }) ?? []) {
      this.post({ to: body.receiver, body });
      this.count(footprint(body.payload), 1);
    }
    const auditEntry = by !== undefined && auditEntryFor(this.run, event, by, intervention);
    if (auditEntry) this.auditEntries.push({ ...auditEntry, detail: maskOf(masks).json(auditEntry.detail) });
    if (event.type !== "heartbeat" && event.type !== "defer") {
      const attempt = "attempt" in event ? event.attempt : undefined;
      const crossings = result.crossings.length > 0 ? result.crossings : undefined;
      this.journal.push(
        maskedEntry(
          { type: event.type, at: this.nowMs, attempt, by, ...detailOf(event), intervention, crossings },
          masks,
        ),
      );
    }
    return !isOvertaken;
  }

  /** A run that comes back needs its key again. Without it, the event's sender is refused, or its caller is answered. */
  private takeKeyBack(event: RunEvent, { head: after }: Step): boolean {
    const { head } = this.run;
    const isBack = after && hasEnded(head.status) && (!hasEnded(after.status) || after.resumedAt !== head.resumedAt);
    const holder = isBack && this.keys?.take(head);
    if (!holder) return true;
    const refusal = cannotRetryBeside(holder);
    if (event.type !== "control" || !event.caller) throw refusal;
    const outcome = { status: "failed", output: {}, error: refusal.message } as const;
    const { run, attempt } = event.caller;
    this.post({ to: run, body: { type: "childEnded", attempt, child: head.id, outcome } });
    return false;
  }

  post(message: Message, masks?: string[], isForced = false): void {
    this.messages.push({
      ...message,
      id: this.nextMessageId(),
      namespace: unlessDefault(this.run.head.namespace),
      masks,
      ...placeInFamily(message, this.run.head, isForced),
    });
  }

  private count(bytes: number, rows = 0): void {
    this.writtenBytes += bytes;
    this.willWrite?.(this.run.head.masks?.length ? bytes * SEALING_COST : bytes, rows);
  }

  private nextMessageId(): string {
    const numbers = [this.loaded.version, this.messages.length].map((number) => String(number).padStart(10, "0"));
    return [this.run.head.id, ...numbers].join(" ");
  }

  /** What was stored before the run had masks may hold a secret, as in a run of release 0.1.0. */
  private toSealAnew(): Revision<Attempt>[] {
    const mask = maskOf(this.run.head.masks);
    return this.run
      .allAttempts()
      .flatMap((after) =>
        maskedRecord(after, mask) === after ? (this.attempts.get(after.seq) ?? []) : { before: undefined, after },
      );
  }

  private trimmed(entries: JournalEntry[]): JournalEntry[] {
    const exists = (seq = 0): boolean => seq === 0 || this.run.attempt(seq) !== undefined;
    return entries.flatMap((entry) => {
      const crossings = entry.crossings?.filter(([from]) => exists(from));
      if (crossings?.length) return { ...entry, crossings };
      const isOfUse = entry.intervention || (entry.type !== "wake" && exists(entry.attempt));
      return isOfUse ? { ...entry, crossings: undefined } : [];
    });
  }

  changes(storedBytes?: number): RunChanges | undefined {
    const { head } = this.run;
    if (head === this.storedHead && this.attempts.size + this.logs.length + this.messages.length === 0)
      return undefined;
    const sealsAnew = this.storedHead && !this.storedHead.masks && head.masks?.length;
    const [bytes, beganAt] = [roundedUp(this.run.memory), this.roundsBeganAt];
    return {
      bytes: bytes === storedBytes ? undefined : bytes,
      version: this.loaded.version + 1,
      logCount: this.loaded.logCount + this.logs.length,
      head: { before: sealsAnew ? undefined : this.storedHead, after: head, labels: this.graph.labelRun?.(head) },
      attempts: Array.from(sealsAnew ? this.toSealAnew() : this.attempts.values(), ({ before, after }) => ({
        before,
        after,
        labels: this.graph.labelAttempt?.(after, this.run),
      })),
      forgotten: this.forgotten,
      rounds: beganAt === undefined ? undefined : { beganAt, trim: (entries) => this.trimmed(entries) },
      journal: beganAt === undefined ? this.journal : this.trimmed(this.journal),
      logs: this.logs,
      messages: this.messages,
    };
  }
}

function detailOf(event: RunEvent): Pick<JournalEntry, "force" | "op" | "undos"> | undefined {
  if (event.type === "cancel") return event.force ? { force: true } : undefined;
  if (event.type === "control") return { op: String(event.command.op) };
  const undos = event.type === "childEnded" && event.undos;
  return undos ? { undos: undos.error === undefined ? "owed" : "failed" } : undefined;
}

/** By an eighth at most, or to 8 KiB, so that few commits change the size that is stored. */
export function roundedUp(bytes: number): number {
  const step = bytes < 2 ** 17 ? 2 ** 13 : 2 ** (Math.floor(Math.log2(bytes)) - 3);
  return Math.ceil(bytes / step) * step;
}
