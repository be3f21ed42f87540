import { lstat } from "node:fs/promises";
import type { Clock } from "../../runtime/clock.ts";
import type { Mark } from "../../store/triggers.ts";
import type { File, Files } from "../../tasks/files/search.ts";
import { withCompanions } from "./companions.ts";
import { versionOf } from "./versions.ts";

export const SCAN_MS = 1000;
/** A scan rests at least this many times as long as it took, so that a large folder does not take a core. */
const REST_FACTOR = 10;

export type MarkedFile = Mark & { path: string };

/** Gives the marks whose files are missing, or are back. A file that cannot be looked at may well be there. */
export async function lookFor(files: MarkedFile[]): Promise<Mark[]> {
  const news: Mark[] = [];
  for (const { path, ...mark } of files) {
    const isMissing = await lstat(path).then(
      () => false,
      ({ code }) => code === "ENOENT" || code === "ENOTDIR",
    );
    if (isMissing || mark.isMissing) news.push({ ...mark, isMissing });
  }
  return news;
}

/** What one trigger has seen of its files, on a server or an agent. */
export class Sightings {
  /** A folder that its path names, and that the last look did not find. */
  missing: string | undefined;
  private readonly elapsed: () => number;
  private byPath = new Map<string, { file: File; sinceMs: number; isTaken: boolean }>();
  private notBeforeMs = 0;
  private lastScanMs = 0;

  constructor(clock: Clock) {
    this.elapsed = clock.elapsed ?? (() => clock.now());
  }

  /** Offers the files that have stopped changing, oldest first. One that is not taken is offered again the next time. */
  async scan(files: Files, offer: (file: File) => Promise<boolean>, offersPassedOver = false): Promise<void> {
    const startMs = this.elapsed();
    if (startMs < this.lastScanMs) this.startOver();
    this.lastScanMs = startMs;
    if (this.notBeforeMs > startMs) return;
    this.notBeforeMs = Number.POSITIVE_INFINITY;
    let restMs = 0;
    try {
      await this.look(files, offersPassedOver);

      restMs = (this.elapsed() - startMs) * REST_FACTOR;
      // Each file was seen to be unchanged at some moment of the look, which may have been its first.
      const ripe = [...this.byPath.values()].filter(
        ({ isTaken, sinceMs }) => !isTaken && Math.max(0, startMs - sinceMs) >= files.stableMs,
      );
      for (const seen of ripe.sort((a, b) => a.file.modifiedAt - b.file.modifiedAt))
        seen.isTaken = await offer(seen.file);
    } finally {
      this.notBeforeMs = startMs + restMs;
    }
  }

  /** For a clock that has no steady reading, and has been set back. */
  private startOver(): void {
    this.byPath.clear();
    if (Number.isFinite(this.notBeforeMs)) this.notBeforeMs = 0;
  }

  private async look(files: Files, offersPassedOver: boolean): Promise<void> {
    const { FileSearch } = await import("../../tasks/files/search.ts");
    const { found, missing } = await new FileSearch(files).run();
    const seen = files.with ? await withCompanions([...found.values()], files.with) : found.values();
    const [before, sinceMs] = [this.byPath, this.elapsed()];
    this.missing = missing;
    this.byPath = new Map();
    for (const file of seen) {
      if (file.passedOver !== undefined && !offersPassedOver) continue;
      const known = before.get(file.path);
      const isSame = known && versionOf(known.file) === versionOf(file) && known.file.passedOver === file.passedOver;
      this.byPath.set(file.path, isSame ? known : { file, sinceMs, isTaken: false });
    }
  }
}
