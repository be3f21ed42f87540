import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

/** Where a server keeps what. `url` says where it listens, for the commands that are given the same folder. */
export function dataPaths(folder: string): Record<"db" | "key" | "url" | "work", string> {
  const path = (name: string): string => resolve(folder, name);
  return { db: path("baton.db"), key: path("admin.key"), url: path("server.url"), work: path("work") };
}

export function createDataFolder(folder: string): void {
  const isNew = mkdirSync(folder, { recursive: true, mode: 0o700 }) !== undefined;
  // The default folder is often inside a repository, where the key must not be committed.
  if (isNew) writeFileSync(join(folder, ".gitignore"), "*\n");
}
