import { LRUCache } from "lru-cache";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { messageOf } from "../../engine/run-ending.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { countWithin } from "../../store/rows.ts";
import type { StoredMessage } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import { type Background, RETRY_MS } from "../background.ts";
import type { Clock } from "../clock.ts";
import type { Definitions } from "../definitions.ts";
import { UNOPENED } from "../sealing/masks.ts";
import type { Settings } from "../settings.ts";
import type { Committer } from "./committer.ts";
import { underLease } from "./lease.ts";

/** What one receiver has in memory, unless a single publication is larger. Its runs go side by side. */
const PAGE = { count: 128, runs: 16, bytes: 1024 * 1024 };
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
  /** The last run that has had its turn in this round. */
  lastRun?: string;
  /** The runs whose next publication has failed. One that is forgotten is only tried sooner. */
  backoffs?: LRUCache<string, { delayMs: number; untilMs: number }>;
  hasNews?: boolean;
  reportedAt?: number;
}

/** A message's id begins with its sender's. */
const senderOf = ({ id }: { id: string }): string => id.slice(0, id.indexOf(" "));

/**
 * Hands stored publications to their receivers, and deletes each once it has been taken. A run's go one by one, and
 * one that fails holds back only the later ones of its run. One server at a time serves a receiver.
 */
export class Relay {
  private readonly channels = new Map<string, Channel>();
  private readonly closed = new AbortController();

  constructor(private readonly parts: Parts) {}

  /** Has what the store holds of a channel delivered. */
  wake(name: string): void {
    const known = this.channels.get(name);
    if (known) known.hasNews = true;
    else this.serve({ name });
  }

  stop(): void {
    setTimeout(() => this.closed.abort(), this.channels.size > 0 ? GRACE_MS : 0).unref();
  }

  private serve(channel: Channel): void {
    const { background } = this.parts;
    this.channels.set(channel.name, channel);
    channel.hasNews = false;
    const serving = underLease(this.parts, channel.name, this.closed.signal, (signal) => this.empty(channel, signal));
    void background.start(
      serving.catch(background.report).then((isEmpty) => {
        if (!isEmpty) background.later(RETRY_MS, () => this.serve(channel));
        else if (channel.hasNews) this.serve(channel);
        else this.channels.delete(channel.name);
      }),
    );
  }

  /** Gives the runs their turns, round after round. Resolves with false if what is left must wait. */
  private async empty(channel: Channel, signal: AbortSignal): Promise<boolean> {
    const { store, clock } = this.parts;
    let hasDelivered = false;
    while (!signal.aborted) {
      const after = channel.lastRun && `${channel.lastRun}~`;
      const found = await store.messageSizes({ channel: channel.name, after }, PAGE.count);
      if (found.length === 0) {
        channel.lastRun = undefined;
        if (!after || !hasDelivered) return !after;
        hasDelivered = false;
        continue;
      }
      const isDue = (run: string): boolean => (channel.backoffs?.get(run)?.untilMs ?? 0) <= clock.now();
      const runs = [...new Set(found.map(senderOf))].filter(isDue).slice(0, PAGE.runs);
      const due = found.filter((each) => runs.includes(senderOf(each)));
      const page = due.slice(0, countWithin(due, PAGE.bytes));
      channel.lastRun = (page.length > 0 ? page : found).map(senderOf).at(-1);
      if (page.length === 0) continue;
      if (!(await this.deliverPage(channel, page, signal))) return false;
      hasDelivered = true;
    }
    return false;
  }

  /** Resolves with false if the receiver took nothing, and so may be down. */
  private async deliverPage(channel: Channel, page: { id: string }[], signal: AbortSignal): Promise<boolean> {
    const { store, settings, committer, background } = this.parts;
    await settings.refresh();
    const messages = await store.undeliveredMessages({ ids: page.map(({ id }) => id) });
    const deletions: Promise<unknown>[] = [];
    const deliverInOrder = async (ofRun: StoredMessage[]): Promise<void> => {
      for (const message of ofRun) {
        if (!(await this.deliver(channel, message, signal))) return;
        const { id, namespace } = message;
        const remove = (): Promise<void> =>
          committer.submit({ run: "", namespace, isBackground: true, apply: (batch) => batch.deleteMessage(id) });
        deletions.push(background.start(background.retryUntilStored(remove)));
      }
    };
    await Promise.all(Array.from(groupBy(messages, senderOf).values(), deliverInOrder));
    await Promise.all(deletions);
    return deletions.length > 0;
  }

  private async deliver(channel: Channel, message: StoredMessage, signal: AbortSignal): Promise<boolean> {
    const { id, body, unopened, namespace = DEFAULT_NAMESPACE } = message;
    const { definitions, settings } = this.parts;
    try {
      signal.throwIfAborted();
      if (unopened || body.type !== "publication") throw new Error(UNOPENED);
      const guard = await settings.guardOf(namespace);
      await definitions.of(namespace).dialect(body.dialect).publish?.(body, { id, guard, signal });
      channel.backoffs?.delete(senderOf(message));
      return true;
    } catch (error) {
      if (!signal.aborted) this.backOff(channel, message, error);
      return false;
    }
  }

  private backOff(channel: Channel, message: StoredMessage, error: unknown): void {
    const { clock, background } = this.parts;
    const [run, nowMs] = [senderOf(message), clock.now()];
    channel.backoffs ??= new LRUCache({ max: 1000 });
    const delayMs = Math.min(2 * (channel.backoffs.get(run)?.delayMs ?? RETRY_MS / 2), LONGEST_BACKOFF_MS);
    channel.backoffs.set(run, { delayMs, untilMs: nowMs + delayMs });
    if (channel.reportedAt !== undefined && nowMs - channel.reportedAt < REPORT_EVERY_MS) return;
    channel.reportedAt = nowMs;
    const receiver = message.namespace ? `${message.to} of the namespace ${message.namespace}` : message.to;
    const reason = messageOf(error);
    background.report(new Error(`${receiver} has not taken a change of the run ${run}, which is kept: ${reason}`));
  }
}
