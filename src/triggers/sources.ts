import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { guardOf } from "../catalog/guarded.ts";
import { mayUseServer } from "../catalog/namespaces.ts";
import { type Json, stringifyJson } from "../expressions/json.ts";
import { maskOf } from "../expressions/mask.ts";
import { type Background, RETRY_MS } from "../runtime/background.ts";
import { pause } from "../runtime/clock.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { fireEvent } from "./events/arrival.ts";
import { Overtaken } from "./fire.ts";
import type { Fire, Source, SourceServer } from "./kind.ts";
import { serverOf, type TriggerNeeds } from "./needs.ts";
import { Running } from "./running.ts";
import { identityOf, kindOf, STORED_KINDS } from "./table.ts";
import { changeOf, originOf, settingsOf, type Trigger } from "./trigger.ts";

const LOOK_MS = 1000;
const LEASE_MS = 10_000;
/** A source that has lasted this long has recovered. */
const LONGEST_BACKOFF_MS = 30_000;

interface Watch {
  /** The kind and settings that it was started with. */
  declared: string | undefined;
  stop: AbortController;
  /** By name, what its source was given. */
  secrets: Map<string, string | undefined>;
  /** Whether its source was given a guard, once it has asked. */
  isGuarded?: boolean;
  running: Running;
  cancelExpiry?(): void;
  isOver?: boolean;
  problem?: string;
}

function declaredOf(row: Trigger | undefined): string | undefined {
  return row?.enabled ? stringifyJson([row.kind, settingsOf(row), row.rules]) : undefined;
}

function masked(text: string, { secrets }: Watch): string {
  return maskOf([...secrets.values()].flatMap((value) => value || [])).text(text);
}

/** Keeps a source running for each enabled trigger whose kind has one. */
export class Sources {
  private readonly holder = randomUUID();
  /** By trigger. */
  private readonly watches = new Map<string, Watch>();

  constructor(
    private readonly needs: TriggerNeeds,
    private readonly background: Background,
  ) {}

  start(): void {
    void this.background.start(this.look()).then(() => this.background.later(LOOK_MS, () => this.start()));
  }

  stop(): void {
    for (const { stop } of this.watches.values()) stop.abort();
  }

  problemOf({ id, enabled, lease }: Trigger): string | undefined {
    return enabled ? (this.watches.get(id) ?? lease)?.problem : undefined;
  }

  private async look(): Promise<void> {
    const rows = new Map<string, Trigger>();
    const kinds = [...STORED_KINDS].flatMap(([name, { source }]) => (source ? name : []));
    for (const row of await this.needs.store.triggers.list<Trigger>({ kinds }))
      if (row.enabled && kindOf(row)?.source) rows.set(row.id, row);
    await Promise.all([...rows.values()].map(async (row) => (await this.mayWatch(row)) || rows.delete(row.id)));
    for (const [id, watch] of this.watches) {
      const row = rows.get(id);
      if (!row || watch.declared !== declaredOf(row) || this.isOutdated(row, watch)) watch.stop.abort();
      // Its successor waits for it, and so reads its last position.
      if (watch.isOver) this.watches.delete(id);
    }
    for (const row of this.background.isClosing ? [] : rows.values()) {
      const watch = this.watches.get(row.id) ?? this.begin(row);
      watch.cancelExpiry?.();
      // A server that cannot reach the store stops watching before another may begin.
      if (this.needsLease(row)) watch.cancelExpiry = this.needs.clock.after(LEASE_MS / 2, () => watch.stop.abort());
    }
  }

  /** A connection must not outlast the secret or the allowance with which it was made. */
  private isOutdated({ namespace }: Trigger, { secrets, isGuarded }: Watch): boolean {
    const own = this.needs.in(namespace);
    if (isGuarded !== undefined && isGuarded === mayUseServer(own.catalog)) return true;
    try {
      return [...secrets].some(([name, value]) => own.secrets.get(name) !== value);
    } catch {
      // This server cannot open it, as the source will say.
      return true;
    }
  }

  private begin(row: Trigger): Watch {
    const running = new Running(this.needs.in(row.namespace), row);
    const watch: Watch = { declared: declaredOf(row), stop: new AbortController(), secrets: new Map(), running };
    this.watches.set(row.id, watch);
    void this.background.start(this.supervise(row, watch)).then(() => {
      watch.cancelExpiry?.();
      watch.isOver = true;
    });
    return watch;
  }

  private needsLease(row: Trigger): boolean {
    return this.needs.store.isShared && kindOf(row)?.source?.isExclusive === true;
  }

  /** Takes or renews the lease, if one is needed. */
  private async mayWatch(trigger: Trigger): Promise<boolean> {
    if (!this.needsLease(trigger)) return true;
    const { holder } = this;
    const [nowMs, watch] = [this.needs.clock.now(), this.watches.get(trigger.id)];
    const problem = watch?.problem;
    // One that is dated in the future was renewed before the clock was set back.
    const ageOf = ({ lease }: Trigger): number => Math.abs(nowMs - (lease?.renewedAt ?? Number.NEGATIVE_INFINITY));
    // A watch that has lost the lease must end before it is taken again, since its position is out of date.
    const isFree = (row: Trigger): boolean => row.lease?.holder === holder || (!watch && ageOf(row) >= LEASE_MS);
    if (!isFree(trigger) || this.background.isClosing) return false;
    if (ageOf(trigger) < LEASE_MS / 3 && trigger.lease?.problem === problem) return true;
    return this.setLease(trigger.id, isFree, { holder, renewedAt: nowMs, problem });
  }

  private async setLease(id: string, may: (row: Trigger) => boolean, lease: Trigger["lease"]): Promise<boolean> {
    try {
      await this.change(id, may, { lease });
      return true;
    } catch (error) {
      if (error instanceof Overtaken) return false;
      throw error;
    }
  }

  /** Throws `Overtaken` unless it `may`. */
  private async change(id: string, may: (row: Trigger) => boolean, changes: Partial<Trigger>): Promise<void> {
    await this.needs.runs.changeTrigger<Trigger>({
      trigger: id,
      decide(row) {
        if (!row || !may(row)) throw new Overtaken();
        return changeOf({ ...row, ...changes });
      },
    });
  }

  private async supervise(trigger: Trigger, watch: Watch): Promise<void> {
    const [{ clock }, { signal }] = [this.needs, watch.stop];
    let [backoffMs, reported] = [RETRY_MS, ""];
    const recover = (): void => {
      if (watch.problem === reported) watch.problem = undefined;
      [backoffMs, reported] = [RETRY_MS, ""];
    };
    while (!signal.aborted) {
      const cancel = clock.after(LONGEST_BACKOFF_MS, recover);
      try {
        await this.attempt(trigger, watch, recover).finally(cancel);
        // One that has nothing to watch keeps its place, so that it is not started at every look.
        if (!signal.aborted) await once(signal, "abort");
        break;
      } catch (error) {
        if (error instanceof StoreUnavailable) this.background.report(error);
        // Neither is the source's fault, and the next look starts it again.
        if (error instanceof Overtaken || error instanceof StoreUnavailable) watch.stop.abort();
        if (signal.aborted) break;
        const message = masked(error instanceof Error ? error.message : String(error), watch);
        if (message !== reported)
          this.background.report(new Error(`The trigger ${trigger.owner}.${trigger.name} failed: ${message}`));
        watch.problem = reported = message;
      }
      await pause(clock, backoffMs, signal);
      backoffMs = Math.min(2 * backoffMs, LONGEST_BACKOFF_MS);
    }
    if (this.needsLease(trigger))
      await this.setLease(trigger.id, ({ lease }) => lease?.holder === this.holder, undefined);
  }

  /** Calls the source once. Nothing that it fired is still under way when this settles. */
  private async attempt(trigger: Trigger, watch: Watch, onFired: () => void): Promise<void> {
    const [ended, pending] = [new AbortController(), new Set<Promise<unknown>>()];
    const signal = AbortSignal.any([watch.stop.signal, ended.signal]);
    // Checked under the row's lock, so a server that has lost the lease commits nothing.
    const isCurrent = (row: Trigger): boolean =>
      declaredOf(row) === watch.declared && (!this.needsLease(row) || row.lease?.holder === this.holder);
    // Another server may have stored the secret that it lacked.
    await this.needs.catalog.refresh();
    const [row] = await this.needs.store.triggers.list<Trigger>({ id: trigger.id });
    if (!row || !isCurrent(row) || signal.aborted) throw new Overtaken();
    const fire: Fire<Json> = async (event) => {
      signal.throwIfAborted();
      const firing = fireEvent(this.needs, row, event, isCurrent);
      pending.add(firing);
      await firing.finally(() => pending.delete(firing));
      onFired();
      return firing;
    };
    const own = serverOf(this.needs.in(row.namespace));
    const server: SourceServer = {
      ...own,
      origin: originOf(row),
      room: (until) => watch.running.room(until),
      guard: async () => {
        const guard = await guardOf(this.needs.in(row.namespace).catalog);
        watch.isGuarded = guard !== undefined;
        return guard;
      },
      keepPosition: (value) => this.change(row.id, isCurrent, { position: { identity: identityOf(row), value } }),
      showProblem(problem: string | undefined): void {
        watch.problem = problem && masked(problem, watch);
      },
      secret: (name: string): string | undefined => {
        const value = own.secret(name);
        watch.secrets.set(name, value);
        return value;
      },
    };
    try {
      const source = kindOf(row)?.source as Source<object, Json>;
      const from = row.position?.identity === identityOf(row) ? row.position.value : undefined;
      await source.watch(settingsOf(row), from, fire, signal, server);
    } finally {
      ended.abort();
      await Promise.allSettled(pending);
    }
  }
}
