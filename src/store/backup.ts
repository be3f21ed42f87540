import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { allowShrinking } from "./drivers/sqlite/shrink.ts";

/** Copies the store as it was at one moment, without holding up its server. The copy appears whole or not at all. */
export function backUpSqlite(file: string, copy: string): void {
  const source = new Sqlite(file, { readonly: true, fileMustExist: true });
  const draft = `${copy}.${process.pid}.part`;
  try {
    closeSync(openSync(draft, "wx", 0o600));
    allowShrinking(source);
    // The backup API would start again at every commit of a busy server.
    source.prepare("VACUUM INTO ?").run(draft);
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

export function sync(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
