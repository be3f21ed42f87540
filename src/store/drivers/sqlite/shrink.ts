import type Sqlite from "better-sqlite3";

const STEP_MS = 20;
/** Free room within both of these is left for the next runs. */
const SPARE = { bytes: 1024 * 1024, share: 0.05 };
const INCREMENTAL = 2;

/** Has the file that is written next keep the map by which pages can be moved: a new one, or the result of a VACUUM. */
export function setFileOptions(db: Sqlite.Database): void {
  if (db.pragma("auto_vacuum", { simple: true }) !== INCREMENTAL) db.pragma("auto_vacuum = INCREMENTAL");
  // Otherwise each change leaves an older copy of its row behind, which an erasure could no longer find.
  db.pragma("secure_delete = ON");
}

/**
 * Moves pages from the file's end into free ones, for a moment. A file of release 0.1.0 has no map for that, and is
 * written anew, which is done only when it is mostly free and has at most `rewriteBytes` in use.
 */
export function shrink(db: Sqlite.Database, rewriteBytes: number): "some" | "none" | "too large" {
  const read = (name: string): number => db.pragma(name, { simple: true }) as number;
  const [all, free] = [read("page_count") * read("page_size"), read("freelist_count") * read("page_size")];
  if (free <= Math.max(SPARE.bytes, all * SPARE.share)) return "none";
  if (read("auto_vacuum") === INCREMENTAL) {
    const untilMs = performance.now() + STEP_MS;
    db.transaction(() => {
      do db.exec("PRAGMA incremental_vacuum(32)");
      while (performance.now() < untilMs && read("freelist_count") > 0);
    })();
    return "some";
  }
  if (free < all / 2) return "none";
  if (all - free > rewriteBytes) return "too large";
  rewriteIfOld(db);
  return "some";
}

/** Writes a file of release 0.1.0 anew, which also drops all that it deleted. Gives whether it was one. */
export function rewriteIfOld(db: Sqlite.Database): boolean {
  if (db.pragma("auto_vacuum", { simple: true }) === INCREMENTAL) return false;
  setFileOptions(db);
  db.exec("VACUUM");
  return true;
}
