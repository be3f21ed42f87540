import type { Store } from "../../store/store.ts";
import type { Outbox } from "../commit/outbox.ts";
import type { Watchers } from "../commit/watchers.ts";
import type { Dispatch } from "../dispatch/dispatch.ts";
import type { Queues } from "../queues/queues.ts";
import type { Settings } from "../settings.ts";
import type { RunSnapshot } from "../snapshot.ts";

const CHANNELS_PER_BEAT = 2000;

interface Parts {
  store: Store;
  settings: Settings;
  queues: Queues;
  dispatch: Dispatch;
  outbox: Outbox;
  watchers: Watchers;
  readRun(id: string, view: (run: RunSnapshot) => boolean): Promise<boolean | undefined>;
  /** Asks for a batch. */
  wake(): void;
  takeUpLocksAndTimers(): Promise<void>;
}

/** What a server does because there are others. None of it matters to what is stored, only to how soon it is acted on. */
export class ClusterDuties {
  /** The versions of the runs that this server follows, when it last looked for other servers' changes. */
  private lookedAt = new Map<string, number>();
  /** The servers that were executing something at the last heartbeat. */
  private holders = new Set<string>();

  constructor(private readonly parts: Parts) {}

  /** Looks for work and changes that other servers have made. */
  async look(): Promise<void> {
    const { queues, dispatch, watchers, wake, store, readRun } = this.parts;
    const runs = [...new Set([...watchers.runs, ...dispatch.runs])];
    const [ready, versions] = await Promise.all([
      store.readyQueues(queues.awaited),
      runs.length > 0 ? store.runVersions(runs) : new Map<string, number>(),
    ]);
    for (const queue of ready) queues.stir(queue);
    if (ready.length > 0) wake();
    await queues.endRepeats((receipts) => store.readLimits(receipts));
    const changed = runs.filter((id) => versions.get(id) !== this.lookedAt.get(id) || !versions.has(id));
    await Promise.all(
      changed.map(async (id) => {
        const isFound = await readRun(id, (snapshot) => {
          dispatch.follow(snapshot);
          watchers.tell(id, snapshot);
          return true;
        });
        if (!isFound) watchers.tell(id, undefined);
      }),
    );
    this.lookedAt = versions;
  }

  /** Takes up what a server left when it died, or when a commit's answer never reached it. */
  async adopt(isDead: (server: string) => boolean, beforeFence: ReadonlySet<string>): Promise<void> {
    const { store, settings, dispatch, outbox, takeUpLocksAndTimers } = this.parts;
    const executing = await store.executingAttempts();
    // A server that joined after the heartbeats were read is not among them, so a holder must be one seen before that.
    const isLost = (server: string): boolean => this.holders.has(server) && isDead(server);
    dispatch.recover(
      executing.filter((held) => isLost(held.server) || dispatch.isUnattended(held)),
      beforeFence,
    );
    this.holders = new Set(executing.map(({ server }) => server));
    await outbox.adopt(CHANNELS_PER_BEAT);
    await settings.refresh();
    await takeUpLocksAndTimers();
  }
}
