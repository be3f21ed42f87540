import type { RunProgress } from "../../store/run-records.ts";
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
  watchers: Watchers<RunSnapshot>;
  progressWatchers: Watchers<RunProgress>;
  readProgress(id: string): Promise<RunProgress | undefined>;
  report(error: unknown): void;
  readRun(id: string, view: (run: RunSnapshot) => boolean): Promise<boolean | undefined>;
  /** Asks for a batch. */
  wake(): void;
  takeUpLocksAndTimers(): Promise<void>;
}

/** What a server does because there are others. None of it matters to what is stored, only to how soon it is acted on. */
export class ClusterDuties {
  /** The runs that this server follows, as they were when it last looked for other servers' changes. */
  private lookedAt = new Map<string, RunProgress>();
  /** The runs that could not be read. They are tried again at the next heartbeat. */
  private readonly failed = new Set<string>();
  /** The servers that were executing something at the last heartbeat. */
  private holders = new Set<string>();

  constructor(private readonly parts: Parts) {}

  get revision(): number {
    return this.parts.settings.revision();
  }

  /** Looks for work and changes that other servers have made. */
  async look(): Promise<void> {
    const { queues, dispatch, watchers, progressWatchers, wake, store, readProgress } = this.parts;
    const [whole, awaited] = [new Set([...watchers.runs, ...dispatch.runs]), progressWatchers.runs];
    const runs = [...new Set([...whole, ...awaited])];
    const [ready, progress] = await Promise.all([
      store.readyQueues(queues.awaited),
      runs.length > 0 ? store.progressOfRuns(runs) : new Map<string, RunProgress>(),
    ]);
    for (const queue of ready) queues.stir(queue);
    if (ready.length > 0) wake();
    await queues.endRepeats((receipts) => store.readLimits(receipts));
    const hasChanged = (id: string): boolean =>
      !progress.has(id) || progress.get(id)?.version !== this.lookedAt.get(id)?.version;
    const tell = async (id: string): Promise<void> =>
      progressWatchers.tell(id, progress.get(id) ?? (await readProgress(id)));
    await Promise.all(awaited.filter(hasChanged).map(tell));
    const changed = [...whole].filter(hasChanged);
    this.lookedAt = progress;
    for (const id of changed) void this.follow(id);
  }

  /** A large run is slow to read, and may not fit at all. Neither must keep this server from hearing of other work. */
  private async follow(id: string): Promise<void> {
    const { dispatch, watchers, readRun, report } = this.parts;
    try {
      const isFound = await readRun(id, (snapshot) => {
        dispatch.follow(snapshot);
        watchers.tell(id, snapshot);
        return true;
      });
      if (!isFound) watchers.tell(id, undefined);
    } catch (error) {
      this.failed.add(id);
      report(error);
    }
  }

  /** Takes up what a server left when it died, or when a commit's answer never reached it. */
  async adopt(isDead: (server: string) => boolean, beforeFence: ReadonlySet<string>): Promise<void> {
    const { store, settings, dispatch, outbox, takeUpLocksAndTimers } = this.parts;
    for (const id of this.failed) this.lookedAt.delete(id);
    this.failed.clear();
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
