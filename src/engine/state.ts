import { gain } from "../expressions/limits.ts";
import type { Step } from "./events.ts";
import { type Attempt, hasEnded, type RunHead, type Token } from "./run.ts";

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

export function endKeyOf({ exit, token }: Attempt): string | undefined {
  return exit === "ended" || exit === "joined" || exit === "dropped" ? tokenKey(token) : undefined;
}

/** How much more an attempt's payloads weigh than they did. Undefined is an attempt that does not exist. */
export function payloadGain(after: Attempt | undefined, before: Attempt | undefined): number {
  return gain(after?.input, before?.input) + gain(after?.output, before?.output);
}

function headGain(after: RunHead, before?: RunHead): number {
  return gain(after.input, before?.input) + gain(after.vars, before?.vars) + gain(after.output, before?.output);
}

/** Questions about a run, answered from indexes. */
export abstract class RunView {
  abstract readonly head: RunHead;
  abstract readonly lastSeq: number;
  abstract attempt(seq: number): Attempt | undefined;
  /** In order of creation. This alone takes time in a large run. */
  abstract allAttempts(): Attempt[];
  protected abstract find(key: string): Attempt | undefined;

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
  bytes: number;
  readonly attempts = new Map<number, Attempt>();
  readonly index = new Map<string, number>();
  /** By scope, the attempts that hold a token. */
  readonly holders = new Map<string, Set<number>>();

  constructor(head: RunHead) {
    super();
    this.head = head;
    this.bytes = headGain(head);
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

  /** New attempts must come in order of creation. */
  apply({ head, attempts, forgotten = [] }: Pick<Step, "head" | "attempts"> & Partial<Step>): void {
    const hadEnded = hasEnded(this.head.status);
    if (head) this.bytes += headGain(head, this.head);
    this.head = head ?? this.head;
    if (forgotten.length > 0) this.forget(forgotten, hadEnded);
    for (const attempt of attempts) this.put(attempt);
  }

  /** A run that is going loses only its oldest attempts, which hide no others. */
  private forget(forgotten: Attempt[], uncoversOlder: boolean): void {
    for (const attempt of forgotten) {
      // Its token may have left it in this very step.
      const before = this.attempts.get(attempt.seq);
      if (before && isUnsettled(before)) this.unsettled--;
      this.bytes += payloadGain(undefined, before);
      this.dropHolder(attempt);
      this.attempts.delete(attempt.seq);
      for (const key of [...keysOf(attempt), tokenKey(attempt.token)])
        if (this.index.get(key) === attempt.seq) this.index.delete(key);
    }
    this.lastSeq = Math.max(this.lastSeq, this.head.forgotten?.lastSeq ?? 0);
    if (!uncoversOlder) return;
    const kept = [...this.attempts.values()];
    for (const table of [this.attempts, this.index, this.holders]) table.clear();
    this.unsettled = 0;
    this.bytes = headGain(this.head);
    for (const attempt of kept) this.put(attempt);
  }

  private put(attempt: Attempt): void {
    const before = this.attempts.get(attempt.seq);
    this.attempts.set(attempt.seq, attempt);
    this.bytes += payloadGain(attempt, before);
    this.lastSeq = Math.max(this.lastSeq, attempt.seq);
    this.unsettled += Number(isUnsettled(attempt)) - Number(before !== undefined && isUnsettled(before));
    if (!before) for (const key of keysOf(attempt)) this.index.set(key, attempt.seq);
    const endKey = endKeyOf(attempt);
    if (endKey !== undefined) this.index.set(endKey, attempt.seq);
    else if (before?.exit && this.lastOf(attempt.token) === attempt) this.index.delete(tokenKey(attempt.token));

    const scope = scopeKey(attempt.token);
    if (attempt.exit !== undefined) this.dropHolder(attempt);
    else this.holders.set(scope, (this.holders.get(scope) ?? new Set<number>()).add(attempt.seq));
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
