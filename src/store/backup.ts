import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import type { BlobRow } from "./blobs/blobs.ts";
import { verified } from "./blobs/content.ts";
import { IN_DATABASE, type Place, piecesOf } from "./blobs/place.ts";
import { setFileOptions } from "./drivers/sqlite/shrink.ts";

/** Copies the store as it was at one moment, without holding up its server. The copy appears whole or not at all. */
export async function backUpSqlite(
  file: string,
  copy: string,
  openBucket: (name: string) => Promise<Place>,
): Promise<void> {
  const source = new Sqlite(file, { readonly: true, fileMustExist: true });
  const draft = `${copy}.${process.pid}.part`;
  try {
    closeSync(openSync(draft, "wx", 0o600));
    setFileOptions(source);
    // The backup API would start again at every commit of a busy server.
    source.prepare("VACUUM INTO ?").run(draft);
    await addFiles(source, draft, openBucket);
    sync(draft);
    // A hard link would refuse by itself, but many drives and shares that hold backups have none.
    if (existsSync(copy)) throw new Error("a backup never replaces a file");
    renameSync(draft, copy);
    sync(dirname(copy));
  } finally {
    source.close();
    rmSync(draft, { force: true });
  }
}

/** Brings in the files that are in buckets, so that the copy needs none, and can delete nothing in one. */
async function addFiles(
  source: Sqlite.Database,
  file: string,
  openBucket: (name: string) => Promise<Place>,
): Promise<void> {
  const draft = new Sqlite(file);
  try {
    if (!draft.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'blobs'").get()) return;
    draft.exec("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON");
    draft.prepare("DELETE FROM loose_blobs WHERE place <> ?").run(IN_DATABASE);
    const next = draft.prepare<string[], BlobRow>(
      "SELECT * FROM blobs WHERE place <> ? AND sha256 > ? ORDER BY sha256 LIMIT 1",
    );
    const insert = draft.prepare("INSERT INTO blob_pieces (copy, n, body) VALUES (?, ?, ?)");
    for (let row = next.get(IN_DATABASE, ""); row; row = next.get(IN_DATABASE, row.sha256)) {
      const { sha256, copy, place, bytes } = row;
      try {
        const body = verified((await openBucket(place)).read(copy, 0, bytes), sha256);
        for await (const piece of piecesOf(copy, body)) insert.run(piece);
        draft.prepare("UPDATE blobs SET place = ? WHERE sha256 = ?").run(IN_DATABASE, sha256);
      } catch (error) {
        if (source.prepare("SELECT 1 FROM blobs WHERE sha256 = ?").get(sha256)) throw error;
        // All who had it have been deleted since the snapshot.
        draft.prepare("DELETE FROM blob_pieces WHERE copy = ?").run(copy);
        for (const table of ["blobs", "blob_users"]) draft.prepare(`DELETE FROM ${table} WHERE sha256 = ?`).run(sha256);
      }
    }
  } finally {
    draft.close();
  }
}

export function sync(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
