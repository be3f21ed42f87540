export interface Entry {
  atMs: number;
  /** Orders what is due at one time. Of equal ranks, what was added first comes first. */
  rank: number;
  /** An entry that is no longer wanted does not move the clock. */
  isWanted?(): boolean;
  act(): void | Promise<void>;
}

/** What is to happen on a clock that jumps. */
export class Agenda {
  private readonly entries: Entry[] = [];

  add(entry: Entry): void {
    let [low, high] = [0, this.entries.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = this.entries[middle] as Entry;
      if ((other.atMs - entry.atMs || other.rank - entry.rank) > 0) high = middle;
      else low = middle + 1;
    }
    this.entries.splice(low, 0, entry);
  }

  takeNext(): Entry | undefined {
    return this.entries.shift();
  }
}
