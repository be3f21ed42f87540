import type { RunSnapshot } from "../snapshot.ts";

/** Is called with nothing when there is no use in waiting longer. */
export type Watcher = (snapshot?: RunSnapshot) => void;

/** Those who wait for a run to change. */
export class Watchers {
  private readonly byRun = new Map<string, Set<Watcher>>();

  get runs(): string[] {
    return [...this.byRun.keys()];
  }

  /** Returns what removes it. */
  add(id: string, watcher: Watcher): () => void {
    const watchers = this.byRun.get(id) ?? new Set();
    this.byRun.set(id, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.byRun.delete(id);
    };
  }

  tell(id: string, snapshot: RunSnapshot | undefined): void {
    for (const watcher of this.byRun.get(id) ?? []) watcher(snapshot);
  }
}
