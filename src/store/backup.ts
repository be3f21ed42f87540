import { closeSync, fsyncSync, linkSync, openSync, rmSync } from "node:fs";
import Sqlite from "better-sqlite3";

/** Copies the store as it was at one moment, without holding up its server. The copy appears whole or not at all. */
export function backUpSqlite(file: string, copy: string): void {
  const source = new Sqlite(file, { readonly: true, fileMustExist: true });
  const draft = `${copy}.${process.pid}.part`;
  try {
    const descriptor = openSync(draft, "wx", 0o600);
    try {
      // The backup API would start again at every commit of a busy server.
      source.prepare("VACUUM INTO ?").run(draft);
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    linkSync(draft, copy);
  } finally {
    source.close();
    rmSync(draft, { force: true });
  }
}
