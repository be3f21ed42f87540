import { stat } from "node:fs/promises";
import type { Clock } from "../clock.ts";
import type { Declaration, Occasion } from "./trigger.ts";

/** A scan rests at least this many times as long as it took, so that a large folder does not take a core. */
const REST_FACTOR = 10;

export type Files = NonNullable<Declaration["files"]>;
export type File = NonNullable<Occasion["file"]>;

export function versionOf({ size, modifiedAt }: File): string {
  return `${size} ${modifiedAt}`;
}

/** What one trigger has seen of its files, on a server or an agent. */
export class Sightings {
  private readonly clock: Clock;
  private readonly byPath = new Map<string, { file: File; sinceMs: number; lastMs: number; isTaken: boolean }>();
  private notBeforeMs = 0;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Offers the files that have stopped changing, oldest first. One that is not taken is offered again the next time. */
  async scan(files: Files, offer: (file: File) => Promise<boolean>): Promise<void> {
    const startMs = this.clock.now();
    if (this.notBeforeMs > startMs) return;
    this.notBeforeMs = Number.POSITIVE_INFINITY;
    let restMs = 0;
    try {
      await this.look(files);
      restMs = (this.clock.now() - startMs) * REST_FACTOR;
      const ripe = [...this.byPath.values()].filter(
        ({ isTaken, sinceMs, lastMs }) => !isTaken && lastMs - sinceMs >= files.stableMs,
      );
      for (const seen of ripe.sort((a, b) => a.file.modifiedAt - b.file.modifiedAt))
        seen.isTaken = await offer(seen.file);
    } finally {
      this.notBeforeMs = startMs + restMs;
    }
  }

  private async look({ pattern, folder }: Files): Promise<void> {
    const { glob } = await import("tinyglobby");
    const paths = new Set(await glob(pattern, { cwd: folder, absolute: true, expandDirectories: false }));
    for (const path of this.byPath.keys()) if (!paths.has(path)) this.byPath.delete(path);
    for (const path of paths) {
      // It may have been moved away since.
      const stats = await stat(path).catch(() => undefined);
      const file = stats?.isFile() && { path, size: stats.size, modifiedAt: stats.mtimeMs };
      const [known, nowMs] = [this.byPath.get(path), this.clock.now()];
      if (!file) this.byPath.delete(path);
      else if (known && versionOf(known.file) === versionOf(file)) known.lastMs = nowMs;
      else this.byPath.set(path, { file, sinceMs: nowMs, lastMs: nowMs, isTaken: false });
    }
  }
}
