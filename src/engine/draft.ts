import { cleanupToken } from "./cleanup.ts";
import {
  type Attempt,
  type Exit,
  type MutableAttempt,
  type MutableHead,
  ROOT_TOKEN,
  type RunHead,
  type Token,
  type Undo,
} from "./run.ts";
import {
  ATTEMPT_MEMORY,
  endKeyOf,
  keptKey,
  keysOf,
  payloadGain,
  type Run,
  RunView,
  scopeKey,
  workKey,
} from "./state.ts";
import { newer, type UndoList, UndoLists } from "./undo-lists.ts";

/** A full run must still be able to clean up. */
const CLEANUP_MARGIN = 1.1;

/** One step's changes, laid over a run that stays untouched. */
export class Draft extends RunView {
  head: RunHead;
  lastSeq: number;
  /** What the run's payloads weigh, with those that this step has taken room for. */
  protected bytes: number;
  private takenMemory = 0;
  protected readonly changed = new Map<number, MutableAttempt>();
  protected readonly forgotten = new Map<number, Attempt>();
  private readonly index = new Map<string, number>();
  /** By scope: the attempts that took a token in this step, and how many tokens it gained. */
  private readonly scopes = new Map<string, { took: number[]; gained: number }>();
  /** Of the undos that this step has changed. */
  private undoLists: UndoLists | undefined;

  constructor(protected readonly base: Run) {
    super();
    this.head = base.head;
    this.lastSeq = base.lastSeq;
    this.bytes = base.bytes;
  }

  attempt(seq: number): Attempt | undefined {
    return this.forgotten.has(seq) ? undefined : (this.changed.get(seq) ?? this.base.attempt(seq));
  }

  allAttempts(): Attempt[] {
    const all: Attempt[] = [];
    for (const stored of this.base.attempts.values())
      if (!this.forgotten.has(stored.seq)) all.push(this.changed.get(stored.seq) ?? stored);
    for (const made of this.changed.values())
      if (!this.base.attempts.has(made.seq) && !this.forgotten.has(made.seq)) all.push(made);
    return all;
  }

  /** Returns whether the heap has room for so much more, beside the attempts that this step has made. */
  protected takeMemory(bytes: number): boolean {
    const { memory, maxMemory, lastSeq } = this.base;
    const needed = memory + this.takenMemory + bytes + (this.lastSeq - lastSeq) * ATTEMPT_MEMORY;
    if (needed > maxMemory * (this.head.stopping ? CLEANUP_MARGIN : 1)) return false;
    this.takenMemory += bytes;
    return true;
  }

  forget(attempt: Attempt): void {
    this.forgotten.set(attempt.seq, attempt);
    this.bytes += payloadGain(undefined, attempt);
    this.changed.delete(attempt.seq);
    this.editHead().forgotten = { times: (this.base.head.forgotten?.times ?? 0) + 1, lastSeq: this.lastSeq };
  }

  /** Deletes any attempts of a run that has ended. Those that they had replaced are found again. */
  retract(attempts: Attempt[]): void {
    if (attempts.length === 0) return;
    for (const attempt of attempts) this.forget(attempt);
    for (const kept of this.allAttempts()) for (const key of keysOf(kept)) this.index.set(key, kept.seq);
  }

  protected find(key: string): Attempt | undefined {
    return this.attempt(this.index.get(key) ?? this.base.index.get(key) ?? 0);
  }

  /** Does work to which the attempt does not show, as when it was made. `earlier` is then its task's latest. */
  withEarlier(attempt: Attempt, earlier: Attempt | undefined, work: () => void): void {
    const latest = keysOf(attempt).map((key) => [key, this.find(key)?.seq ?? 0] as const);
    for (const [key] of latest) this.index.set(key, earlier?.seq ?? 0);
    try {
      work();
    } finally {
      for (const [key, seq] of latest) this.index.set(key, seq);
    }
  }

  /** The copy of an attempt that this step may change. */
  edit(attempt: Attempt): MutableAttempt {
    // One that this step has made is its own, also while it is being prepared and not yet visible.
    if (attempt.seq > this.base.lastSeq) return attempt;
    const copy = this.changed.get(attempt.seq) ?? { ...attempt };
    this.changed.set(attempt.seq, copy);
    return copy;
  }

  setUndo(found: Attempt, undo: Undo | undefined): void {
    const attempt = this.edit(found);
    const before = attempt.undo === this.base.attempt(found.seq)?.undo ? undefined : { ...attempt };
    attempt.undo = undo;
    this.undoLists ??= new UndoLists();
    this.undoLists.put(this, attempt, before);
    if (undo?.work && attempt.seq > (this.latestAtWork(undo.work)?.seq ?? 0))
      this.index.set(workKey(undo.work), attempt.seq);
  }

  setKeptWork(attempt: Attempt, work: string | undefined): void {
    this.edit(attempt).keptWork = work;
    if (work) this.index.set(keptKey(work), attempt.seq);
  }

  newestUndo(list: UndoList, below = Number.POSITIVE_INFINITY): Attempt | undefined {
    return newer(this.undoLists?.newest(this, list, below), this.base.undoLists?.newest(this, list, below));
  }

  editHead(): MutableHead {
    if (this.head === this.base.head) this.head = { ...this.head };
    return this.head;
  }

  *holders(token: Token): Generator<Attempt> {
    const scope = scopeKey(token);
    const before = this.base.holders.get(scope);
    const since = new Set(this.scopes.get(scope)?.took.filter((seq) => !before?.has(seq)));
    for (const seqs of [before ?? [], since]) {
      for (const seq of seqs) {
        const attempt = this.attempt(seq);
        if (attempt && attempt.exit === undefined) yield attempt;
      }
    }
  }

  /** Whether the run had more tokens than this when the step began. */
  holdsMoreThan(most: number): boolean {
    let count = 0;
    for (const { size } of this.base.holders.values()) {
      count += size;
      if (count > most) return true;
    }
    return false;
  }

  allHolders(): Attempt[] {
    const all: (Attempt | undefined)[] = [];
    for (const seqs of this.base.holders.values()) for (const seq of seqs) all.push(this.attempt(seq));
    for (const edited of this.changed.values()) {
      const stored = this.base.attempt(edited.seq);
      if (!stored || stored.exit !== undefined) all.push(this.attempt(edited.seq));
    }
    return all.filter((attempt): attempt is Attempt => attempt !== undefined && attempt.exit === undefined);
  }

  hasTokens(): boolean {
    return this.countHolders(ROOT_TOKEN) + this.countHolders(cleanupToken(0)) > 0 || !!this.head.stopping?.isUndoing;
  }

  countHolders(token: Token): number {
    const scope = scopeKey(token);
    return (this.base.holders.get(scope)?.size ?? 0) + (this.scopes.get(scope)?.gained ?? 0);
  }

  protected add(attempt: Attempt): void {
    this.changed.set(attempt.seq, attempt);
    for (const key of keysOf(attempt)) this.index.set(key, attempt.seq);
    this.hold(attempt);
  }

  /** Puts a token at an attempt that has none. */
  hold(attempt: MutableAttempt): void {
    attempt.exit = undefined;
    const scope = this.scopeOf(attempt);
    scope.took.push(attempt.seq);
    scope.gained++;
  }

  release(attempt: MutableAttempt, exit: Exit): void {
    attempt.exit = exit;
    attempt.dueAt = undefined;
    attempt.stopping = undefined;
    this.scopeOf(attempt).gained--;
    const endKey = endKeyOf(attempt);
    if (endKey !== undefined) this.index.set(endKey, attempt.seq);
  }

  private scopeOf({ token }: Attempt): { took: number[]; gained: number } {
    const key = scopeKey(token);
    const scope = this.scopes.get(key) ?? { took: [], gained: 0 };
    this.scopes.set(key, scope);
    return scope;
  }
}
