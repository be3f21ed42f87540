import { fdatasyncSync, readSync, writeSync } from "node:fs";
import type Sqlite from "better-sqlite3";

// `secure_delete` overwrites deleted rows and free pages. But when SQLite rearranges a page, it leaves copies of the rows
// in the gap between the page's pointers and its cells, and has no command to clear those short of a VACUUM.
// The layout is that of https://www.sqlite.org/fileformat2.html, sections 1.6 and 1.8.

const STEP_MS = 20;
const FIRST_MAP_PAGE = 2;
const MAP_ENTRY_BYTES = 5;
/** How a pointer map marks the root of a b-tree, and its other pages. */
const TREE_PAGES = [1, 5];
/** By a page's first byte: interior pages, then leaves. */
const HEADER_BYTES: Record<number, number> = { 2: 12, 5: 12, 10: 8, 13: 8 };

/**
 * Zeroes the gaps of the pages below `end`, for a moment, and gives where to go on: 0 once it is done. It changes no byte
 * that SQLite reads, so readers and a crash are harmless. The file must have pointer maps and an empty log, and the caller
 * the write lock. It goes from the end, since a file that shrinks meanwhile moves pages towards its start.
 */
export function zeroGaps(db: Sqlite.Database, descriptor: number, end: number): number {
  const read = (name: string): number => db.pragma(name, { simple: true }) as number;
  const size = read("page_size");
  const pagesPerMap = Math.floor(size / MAP_ENTRY_BYTES) + 1;
  const [group, zeros] = [Buffer.alloc(pagesPerMap * size), Buffer.alloc(size)];
  const untilMs = performance.now() + STEP_MS;
  let next = Math.min(end, read("page_count") + 1);
  do {
    const map = next - 1 - ((next - 1 - FIRST_MAP_PAGE) % pagesPerMap);
    const offset = (map - 1) * size;
    const count = Math.floor(readSync(descriptor, group, 0, (next - map) * size, offset) / size);
    for (let index = 1; index < count; index++) {
      if (!TREE_PAGES.includes(group.readUInt8((index - 1) * MAP_ENTRY_BYTES))) continue;
      const page = group.subarray(index * size, (index + 1) * size);
      const from = (HEADER_BYTES[page.readUInt8(0)] ?? size) + 2 * page.readUInt16BE(3);
      const gap = page.subarray(from, page.readUInt16BE(5));
      if (gap.compare(zeros, 0, gap.length) !== 0)
        writeSync(descriptor, zeros, 0, gap.length, offset + index * size + from);
    }
    next = map;
  } while (next > FIRST_MAP_PAGE && performance.now() < untilMs);
  fdatasyncSync(descriptor);
  return next > FIRST_MAP_PAGE ? next : 0;
}
