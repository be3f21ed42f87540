import type { Json } from "../expressions/json.ts";
import { gain, measure } from "../expressions/limits.ts";
import type { Step } from "./events.ts";
import { type Attempt, hasEnded, type RunHead, type Token } from "./run.ts";
import { type UndoList, UndoLists } from "./undo-lists.ts";

export function scopeKey(token: Token): string {
  return token.parent === 0 && token.index === 0 ? "" : `${token.parent}.${token.index}`;
}

function tokenKey(token: Token): string {
  return token.split === 0 ? `${scopeKey(token)}/` : `${token.split}/${token.branch}`;
}

/** The keys under which an attempt is the answer until a later one replaces it. */
export function keysOf({ task, token }: Attempt): string[] {
  return [`*|${task}`, `${scopeKey(token)}|${task}`, `${tokenKey(token)}|${task}`];
}

export function workKey(work: string): string {
  return `undo|${work}|`;
}

export function keptKey(work: string): string {
  return `kept|${work}|`;
}

export function endKeyOf({ exit, token }: Attempt): string | undefined {
  return exit === "ended" || exit === "joined" || exit === "dropped" ? tokenKey(token) : undefined;
}

/** How much more an attempt's payloads weigh than they did. Undefined is an attempt that does not exist. */
export function payloadGain(after: Attempt | undefined, before: Attempt | undefined): number {
  return gain(after?.input, before?.input) + gain(after?.output, before?.output);
}

/** What an attempt takes of the heap with its places in the indexes, apart from what users give it. */
export const ATTEMPT_MEMORY = 800;

export function outOfMemory(maxMemory: number): string {
  const mib = Math.floor(maxMemory / 2 ** 20);
  return `The run needs more than the ${mib} MiB of memory that this server has for one. Raise Node's --max-old-space-size`;
}

/** Questions about a run, answered from indexes. */
export abstract class RunView {
  abstract readonly head: RunHead;
  abstract readonly lastSeq: number;
  abstract attempt(seq: number): Attempt | undefined;
  /** In order of creation. This alone takes time in a large run. */
  abstract allAttempts(): Attempt[];
  protected abstract find(key: string): Attempt | undefined;
  /** The attempt in that list whose work ended last, or last before the given order. */
  abstract newestUndo(list: UndoList, below?: number): Attempt | undefined;

  /** The latest attempt that has an undo for this work. */
  latestAtWork(work: string): Attempt | undefined {
    return this.find(workKey(work));
  }

  /** The success at this work that a retry has marked as one to keep. */
  keptAtWork(work: string): Attempt | undefined {
    const marked = this.find(keptKey(work));
    return marked?.keptWork === work ? marked : undefined;
  }

  /** The number of the last attempt at this work whose undo has begun. */
  lastUndone(work: string): number | undefined {
    const latest = this.latestAtWork(work);
    return latest?.undo?.state === "owed" ? latest.undo.undone : latest?.seq;
  }

  /** The task's latest attempt anywhere in the run. */
  latest(task: string): Attempt | undefined {
    return this.find(`*|${task}`);
  }

  latestInScope(task: string, token: Token): Attempt | undefined {
    return this.find(`${scopeKey(token)}|${task}`);
  }

  latestOfToken(task: string, token: Token): Attempt | undefined {
    return this.find(`${tokenKey(token)}|${task}`);
  }

  /** A branch's own attempt of the task, else the latest in the token's scope, else in the scopes around it. */
  visible(task: string, token: Token): Attempt | undefined {
    const own = token.split === 0 ? undefined : this.latestOfToken(task, token);
    const found = own ?? this.latestInScope(task, token);
    const container = found ? undefined : this.attempt(token.parent);
    return container ? this.visible(task, container.token) : found;
  }

  /** The split or container that made the token. */
  around({ split, parent }: Token): Attempt | undefined {
    return this.attempt(split || parent);
  }

  /** The attempts that made this token and those that it descends from, nearest first. */
  splitsAbove(token: Token): Attempt[] {
    const split = this.attempt(token.split);
    return split ? [split, ...this.splitsAbove(split.token)] : [];
  }

  /** The attempt at which the token ended. */
  lastOf(token: Token): Attempt | undefined {
    return this.find(tokenKey(token));
  }
}

/** A run in memory. Its indexes all derive from its attempts, so only the head and the attempts are stored. */
export class Run extends RunView {
  head: RunHead;
  lastSeq = 0;
  /** How many tokens will move on by themselves in moments. */
  unsettled = 0;
  /** What its inputs, outputs and variables weigh. */
  bytes = 0;
  /** What all of it takes of the heap. */
  memory = 0;
  /** It fails once it would take more. */
  maxMemory = Number.POSITIVE_INFINITY;
  /** Grows by the memory of each thing that it is given, and so tells how much there is to write. */
  received = 0;
  readonly attempts = new Map<number, Attempt>();
  readonly index = new Map<string, number>();
  /** By scope, the attempts that hold a token. */
  readonly holders = new Map<string, Set<number>>();
  /** Made with the first undo, so that other runs do not pay for it. */
  undoLists: UndoLists | undefined;

  constructor(head: RunHead) {
    super();
    this.head = head;
    this.countHead(head, undefined);
    this.lastSeq = head.forgotten?.lastSeq ?? 0;
  }

  attempt(seq: number): Attempt | undefined {
    return this.attempts.get(seq);
  }

  allAttempts(): Attempt[] {
    return [...this.attempts.values()];
  }

  protected find(key: string): Attempt | undefined {
    return this.attempts.get(this.index.get(key) ?? 0);
  }

  newestUndo(list: UndoList, below = Number.POSITIVE_INFINITY): Attempt | undefined {
    return this.undoLists?.newest(this, list, below);
  }

  /** What is applied to either of them later leaves the other as it is. */
  copy(): Run {
    const copy = new Run(this.head);
    copy.apply({ head: this.head, attempts: this.allAttempts() });
    return copy;
  }

  /** New attempts must come in order of creation. */
  apply({ head, attempts, forgotten = [] }: Pick<Step, "head" | "attempts"> & Partial<Step>): void {
    const isRevival = hasEnded(this.head.status) || this.head.sweep?.revival !== undefined;
    const isMigration = head !== undefined && head.migrations?.length !== this.head.migrations?.length;
    if (head) this.countHead(head, this.head);
    this.head = head ?? this.head;
    if (forgotten.length > 0)
      this.forget(forgotten, isRevival && this.head.sweep?.revival?.ranges[0]?.[0] !== "remove");
    for (const attempt of attempts) this.put(attempt);
    if (isMigration) this.reindex();
  }

  /** A run that is going loses only its oldest attempts, which hide no others. */
  private forget(forgotten: Attempt[], uncoversOlder: boolean): void {
    for (const attempt of forgotten) {
      // Its token may have left it in this very step.
      const before = this.attempts.get(attempt.seq);
      if (before && isUnsettled(before)) this.unsettled--;
      this.countAttempt(undefined, before);
      this.dropHolder(attempt);
      this.attempts.delete(attempt.seq);
      for (const key of [...keysOf(attempt), tokenKey(attempt.token)])
        if (this.index.get(key) === attempt.seq) this.index.delete(key);
    }
    this.lastSeq = Math.max(this.lastSeq, this.head.forgotten?.lastSeq ?? 0);
    if (uncoversOlder) this.reindex();
  }

  private reindex(): void {
    const kept = [...this.attempts.values()];
    for (const table of [this.attempts, this.index, this.holders]) table.clear();
    this.unsettled = 0;
    this.undoLists = undefined;
    const { received } = this;
    this.bytes = this.memory = 0;
    this.countHead(this.head, undefined);
    for (const attempt of kept) this.put(attempt);
    this.received = received;
  }

  private countHead(after: RunHead, before: RunHead | undefined): void {
    this.bytes += this.count(after.input, before?.input) + this.count(after.output, before?.output);
    this.bytes += this.count(after.vars, before?.vars);
    this.count(after.extra, before?.extra);
    this.count(after.error, before?.error);
    this.count(after.masks, before?.masks);
    this.count(after.undos?.vars, before?.undos?.vars);
  }

  private countAttempt(after: Attempt | undefined, before: Attempt | undefined): void {
    this.memory += ATTEMPT_MEMORY * (Number(after !== undefined) - Number(before !== undefined));
    this.received += ATTEMPT_MEMORY;
    this.bytes += this.count(after?.input, before?.input) + this.count(after?.output, before?.output);
    this.bytes += this.count(after?.files, before?.files);
    this.count(after?.error, before?.error);
    this.count(after?.cleaning?.error, before?.cleaning?.error);
    this.count(after?.state, before?.state);
    this.count(after?.worker, before?.worker);
    this.count(after?.job?.queue, before?.job?.queue);
    this.count(after?.job?.handle, before?.job?.handle);
    this.count(after?.lock?.name, before?.lock?.name);
    this.count(after?.rate?.name, before?.rate?.name);
  }

  /** Counts the memory of a value that replaces another, and returns how much more it weighs. */
  private count(after: Json | undefined, before: Json | undefined): number {
    if (after === before) return 0;
    const added = measure(after);
    const removed = measure(before);
    this.memory += added.memory - removed.memory;
    this.received += added.memory;
    return added.bytes - removed.bytes;
  }

  private put(attempt: Attempt): void {
    const before = this.attempts.get(attempt.seq);
    this.attempts.set(attempt.seq, attempt);
    this.countAttempt(attempt, before);
    this.lastSeq = Math.max(this.lastSeq, attempt.seq);
    this.unsettled += Number(isUnsettled(attempt)) - Number(before !== undefined && isUnsettled(before));
    if (!before) for (const key of keysOf(attempt)) this.index.set(key, attempt.seq);
    const endKey = endKeyOf(attempt);
    if (endKey !== undefined) this.index.set(endKey, attempt.seq);
    else if (before?.exit && this.lastOf(attempt.token) === attempt) this.index.delete(tokenKey(attempt.token));
    if (attempt.undo !== before?.undo) this.putUndo(attempt, before);
    if (attempt.keptWork) this.index.set(keptKey(attempt.keptWork), attempt.seq);

    const scope = scopeKey(attempt.token);
    if (attempt.exit !== undefined) this.dropHolder(attempt);
    else this.holders.set(scope, (this.holders.get(scope) ?? new Set<number>()).add(attempt.seq));
  }

  private putUndo(attempt: Attempt, before: Attempt | undefined): void {
    this.undoLists ??= new UndoLists();
    this.undoLists.put(this, attempt, before);
    const key = attempt.undo?.work && workKey(attempt.undo.work);
    if (key) this.index.set(key, Math.max(attempt.seq, this.index.get(key) ?? 0));
  }

  private dropHolder({ seq, token }: Attempt): void {
    const holders = this.holders.get(scopeKey(token));
    if (holders?.delete(seq) && holders.size === 0) this.holders.delete(scopeKey(token));
  }
}

/** A kind says with `isBrief` in its state that an attempt ends in moments. */
function isUnsettled({ status, state, wakeAt, dueAt, createdAt }: Attempt): boolean {
  if (status === "waiting") return dueAt === createdAt;
  return hasEnded(status) ? wakeAt !== undefined : state?.isBrief === true;
}
