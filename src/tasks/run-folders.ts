import { mkdirSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { parseAttemptId } from "../engine/ids.ts";

/** An item's own folder, from its run's. */
export function itemFolder(item: string | null | undefined): string {
  return item ? join(".items", item) : ".";
}

/** Where tasks work on this host: a folder for each run, made when one first needs it. */
export class RunFolders {
  constructor(private readonly workDir: string) {}

  pathOf(run: string): string {
    return join(this.workDir, run);
  }

  async make(run: string): Promise<void> {
    // The asynchronous call reports a full disk as ENOENT.
    mkdirSync(this.pathOf(run), { recursive: true, mode: 0o700 });
  }

  /** The runs that have one. */
  async list(): Promise<string[]> {
    const names = await readdir(this.workDir).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
      return [];
    });
    return names.filter((name) => parseAttemptId(name)?.attempt === 0);
  }

  remove(run: string): Promise<void> {
    return rm(this.pathOf(run), { recursive: true, force: true });
  }
}
