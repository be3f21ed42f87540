/** Counts by name, and keeps no name whose count is zero. */
export class Tally {
  total = 0;
  readonly counts = new Map<string, number>();

  of(name: string): number {
    return this.counts.get(name) ?? 0;
  }

  add(name: string, change: number): void {
    const count = this.of(name) + change;
    this.total += change;
    if (count > 0) this.counts.set(name, count);
    else this.counts.delete(name);
  }
}
