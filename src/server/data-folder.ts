import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

const URL_CHECK_MS = 1000;

/** Where a server keeps what. `url` says where it listens, for the commands that are given the same folder. */
export function dataPaths(folder: string): Record<"db" | "key" | "secretsKey" | "url" | "work", string> {
  const path = (name: string): string => resolve(folder, name);
  return {
    db: path("baton.db"),
    key: path("admin.key"),
    secretsKey: path("secrets.key"),
    url: path("server.url"),
    work: path("work"),
  };
}

export function createDataFolder(folder: string): void {
  const isNew = mkdirSync(folder, { recursive: true, mode: 0o700 }) !== undefined;
  // The default folder is often inside a repository, where the key must not be committed.
  if (isNew) writeFileSync(join(folder, ".gitignore"), "*\n");
}

/** Returns what withdraws it. Where servers share a folder, one that is left puts its own in the place of one that stopped. */
export function publishUrl(file: string, url: string): () => void {
  const line = `${url}\n`;
  let isPublished = false;
  const publish = (): void => {
    try {
      writeFileSync(file, line, { flag: isPublished ? "wx" : "w" });
      isPublished = true;
    } catch (error) {
      // It is there, its folder has gone, or the disk is full, which leaves it empty.
      isPublished &&= (error as NodeJS.ErrnoException).code === "EEXIST";
    }
  };
  publish();
  const timer = setInterval(publish, URL_CHECK_MS).unref();
  return () => {
    clearInterval(timer);
    if (existsSync(file) && readFileSync(file, "utf8") === line) rmSync(file, { force: true });
  };
}
