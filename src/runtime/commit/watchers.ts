/** Is called with nothing when there is no use in waiting longer. */
type Watcher<News> = (news?: News) => void;

const WHOLE_RUN = 0;

/** Those who wait for a run, or one of its attempts, to change. */
export class Watchers<News> {
  private readonly byRun = new Map<string, Map<number, Set<Watcher<News>>>>();

  get runs(): string[] {
    return [...this.byRun.keys()];
  }

  has(id: string): boolean {
    return this.byRun.has(id);
  }

  /** Returns what removes it. */
  add(id: string, watcher: Watcher<News>, attempt = WHOLE_RUN): () => void {
    const byAttempt = this.byRun.get(id) ?? new Map<number, Set<Watcher<News>>>();
    const watchers = byAttempt.get(attempt) ?? new Set();
    this.byRun.set(id, byAttempt.set(attempt, watchers.add(watcher)));
    return () => {
      if (!watchers.delete(watcher) || watchers.size > 0) return;
      byAttempt.delete(attempt);
      if (byAttempt.size === 0) this.byRun.delete(id);
    };
  }

  /** If it is known which attempts have changed, those who wait for others are not told. */
  tell(id: string, news: News | undefined, changed?: Iterable<number>): void {
    const byAttempt = this.byRun.get(id);
    if (!byAttempt) return;
    for (const attempt of changed ? [WHOLE_RUN, ...changed] : byAttempt.keys())
      for (const watcher of byAttempt.get(attempt) ?? []) watcher(news);
  }
}
