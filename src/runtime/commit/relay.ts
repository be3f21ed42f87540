import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { messageOf } from "../../engine/run-ending.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { countWithin } from "../../store/rows.ts";
import { type StoredMessage, senderOf } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import { type Background, RETRY_MS } from "../background.ts";
import { type Clock, pause } from "../clock.ts";
import { type Definitions, Undeliverable } from "../definitions.ts";
import { UNOPENED } from "../sealing/masks.ts";
import type { Settings } from "../settings.ts";
import { discardEntry } from "./audit-entries.ts";
import type { Committer } from "./committer.ts";
import { underLease } from "./lease.ts";

/** What one receiver has under way. A single publication may be larger. */
const AT_ONCE = { runs: 16, bytes: 8 * 1024 * 1024 };
const TURN_BYTES = 64 * 1024;
const IDS_PER_QUERY = 128;
const LONGEST_BACKOFF_MS = 30_000;
const REPORT_EVERY_MS = 60_000;
/** How long a server that is stopping goes on. What is left stays in the store. */
const GRACE_MS = 2000;

interface Parts {
  store: Store;
  clock: Clock;
  settings: Settings;
  committer: Committer;
  definitions: Definitions;
  background: Background;
  serverId: string;
}

/** A receiver's publications, while there are any. */
interface Channel {
  name: string;
  /** By run, what is being delivered. */
  turns: Map<string, { bytes: number; done: Promise<unknown> }>;
  /** The runs whose next publication has failed. One that is forgotten is only tried sooner. */
  backoffs?: LRUCache<string, { delayMs: number; untilMs: number }>;
  failuresInARow: number;
  /** Whether there may be more to send than the current round has seen. */
  hasNews?: boolean;
  /** Ends the rest between two rounds. */
  resting?: AbortController;
  reportedAt?: number;
}

type Size = { id: string; bytes: number };

const bytesOf = (all: { bytes: number }[]): number => all.reduce((sum, { bytes }) => sum + Number(bytes), 0);

/**
 * Hands stored publications to their receivers, and deletes each once it has been taken. A run's go one by one, and
 * one that fails or hangs holds back only the later ones of its run. One server at a time serves a receiver.
 */
export class Relay {
  private readonly channels = new Map<string, Channel>();
  private readonly closed = new AbortController();

  constructor(private readonly parts: Parts) {
    // Each lease and turn listens.
    setMaxListeners(0, this.closed.signal);
  }

  /** Has what the store holds of a channel delivered. */
  wake(name: string): void {
    const known = this.channels.get(name);
    if (known) {
      known.hasNews = true;
      known.resting?.abort();
    } else this.serve({ name, turns: new Map(), failuresInARow: 0 });
  }

  stop(): void {
    setTimeout(() => this.closed.abort(), this.channels.size > 0 ? GRACE_MS : 0).unref();
  }

  private serve(channel: Channel): void {
    const { background } = this.parts;
    this.channels.set(channel.name, channel);
    const serving = underLease(this.parts, channel.name, this.closed.signal, (signal) => this.empty(channel, signal));
    void background.start(
      serving.catch(background.report).then((isEmpty) => {
        if (!isEmpty) background.later(RETRY_MS, () => this.serve(channel));
        else if (channel.hasNews) this.serve(channel);
        else this.channels.delete(channel.name);
      }),
    );
  }

  /** Resolves with false if what is left must wait. */
  private async empty(channel: Channel, signal: AbortSignal): Promise<boolean> {
    setMaxListeners(0, signal);
    try {
      while (!signal.aborted) {
        channel.hasNews = false;
        const isEmpty = await this.giveTurns(channel, signal);
        if (channel.turns.size === 0 && (isEmpty || !channel.hasNews)) return isEmpty;
        channel.resting = new AbortController();
        if (!channel.hasNews) await pause(this.parts.clock, RETRY_MS, channel.resting.signal);
      }
      return false;
    } finally {
      await Promise.all(Array.from(channel.turns.values(), ({ done }) => done));
    }
  }

  /** Begins a turn for each run that is due. Resolves with true if nothing is stored. */
  private async giveTurns(channel: Channel, signal: AbortSignal): Promise<boolean> {
    const { store, clock, settings } = this.parts;
    for (let after: string | undefined; ; ) {
      const found = await store.messageSizes({ channel: channel.name, after }, IDS_PER_QUERY);
      if (found.length === 0) return after === undefined;
      await settings.refresh();
      for (const [run, sizes] of groupBy(found, senderOf)) {
        after = `${run}~`;
        if (channel.turns.has(run) || (channel.backoffs?.get(run)?.untilMs ?? 0) > clock.now()) continue;
        await this.untilRoom(channel, signal);
        if (signal.aborted) return false;
        this.beginTurn(channel, run, sizes.slice(0, countWithin(sizes, TURN_BYTES)), signal);
      }
      if (found.length < IDS_PER_QUERY) return false;
    }
  }

  private async untilRoom(channel: Channel, signal: AbortSignal): Promise<void> {
    const turns = () => [...channel.turns.values()];
    while (channel.turns.size >= AT_ONCE.runs || bytesOf(turns()) >= AT_ONCE.bytes)
      await Promise.race(turns().map(({ done }) => done));
    if (channel.failuresInARow < AT_ONCE.runs) return;
    // The receiver may be down, and is not to be asked for each run of a long backlog at once.
    await pause(this.parts.clock, RETRY_MS, signal);
    channel.failuresInARow = 0;
  }

  private beginTurn(channel: Channel, run: string, sizes: Size[], signal: AbortSignal): void {
    const done = this.parts.background.start(this.deliverInOrder(channel, sizes, signal)).then((hasDelivered) => {
      channel.turns.delete(run);
      channel.hasNews ||= hasDelivered;
      if (hasDelivered || channel.turns.size === 0) channel.resting?.abort();
    });
    channel.turns.set(run, { bytes: bytesOf(sizes), done });
  }

  /** Resolves with false if one has failed. */
  private async deliverInOrder(channel: Channel, sizes: Size[], signal: AbortSignal): Promise<boolean> {
    const { store, committer, background } = this.parts;
    const messages = await store.undeliveredMessages({ ids: sizes.map(({ id }) => id) });
    const deletions: Promise<unknown>[] = [];
    for (const message of messages) {
      if (!(await this.deliver(channel, message, signal))) break;
      const { id, namespace } = message;
      const remove = (): Promise<void> =>
        committer.submit({ run: "", namespace, isBackground: true, apply: (batch) => batch.deleteMessage(id) });
      deletions.push(background.start(background.retryUntilStored(remove)));
    }
    await Promise.all(deletions);
    return deletions.length === messages.length;
  }

  private async deliver(channel: Channel, message: StoredMessage, signal: AbortSignal): Promise<boolean> {
    const { id, body, unopened, namespace = DEFAULT_NAMESPACE } = message;
    const { definitions, settings } = this.parts;
    try {
      signal.throwIfAborted();
      if (unopened || body.type !== "publication") throw new Error(UNOPENED);
      const guard = await settings.guardOf(namespace);
      const dialect = definitions.of(namespace).dialect(body.dialect);
      await dialect.publish?.(body, { id, guard, signal }).catch((error) => {
        if (error instanceof Undeliverable) return this.giveUp(channel, message, error);
        throw error;
      });
      channel.backoffs?.delete(senderOf(message));
      channel.failuresInARow = 0;
      return true;
    } catch (error) {
      if (!signal.aborted) this.backOff(channel, message, error);
      return false;
    }
  }

  private async giveUp(channel: Channel, message: StoredMessage, { message: detail }: Undeliverable): Promise<void> {
    const { store, clock } = this.parts;
    await store.transaction(({ audit }) => audit.write([discardEntry(message, detail)], clock.now()));
    this.report(channel, message, `discarded: ${detail}`);
  }

  private backOff(channel: Channel, message: StoredMessage, error: unknown): void {
    const run = senderOf(message);
    channel.failuresInARow++;
    channel.backoffs ??= new LRUCache({ max: 1000 });
    const delayMs = Math.min(2 * (channel.backoffs.get(run)?.delayMs ?? RETRY_MS / 2), LONGEST_BACKOFF_MS);
    channel.backoffs.set(run, { delayMs, untilMs: this.parts.clock.now() + delayMs });
    this.report(channel, message, `kept: ${messageOf(error)}`);
  }

  private report(channel: Channel, message: StoredMessage, fate: string): void {
    const { clock, background } = this.parts;
    if (channel.reportedAt !== undefined && clock.now() - channel.reportedAt < REPORT_EVERY_MS) return;
    channel.reportedAt = clock.now();
    const receiver = message.namespace ? `${message.to} of the namespace ${message.namespace}` : message.to;
    background.report(
      new Error(`${receiver} has not taken a change of the run ${senderOf(message)}, which is ${fate}`),
    );
  }
}
