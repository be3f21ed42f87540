// Reads and writes in a folder that is lent to a user. A process of that user does it, so no link leads further than
// the user could go.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Bytes } from "../../store/blobs/content.ts";
import type { Account } from "./accounts.ts";

export interface UserFiles {
  makeFolder(path: string): Promise<void>;
  /** The file appears whole, and replaces what is in its place. */
  write(path: string, bytes: Bytes, mode?: number): Promise<void>;
  read(path: string): Bytes;
}

/** All paths are absolute, so none is taken for an option. */
export function userFiles({ uid, gid }: Account, signal: AbortSignal): UserFiles {
  function start(script: string, args: string[], stop: AbortSignal | undefined) {
    const options = {
      uid,
      gid,
      cwd: "/",
      env: { PATH: process.env.PATH },
      signal: stop,
      killSignal: "SIGKILL" as const,
    };
    const child = spawn("/bin/sh", ["-c", script, "sh", ...args], options);
    const ended = Promise.all([once(child, "exit"), text(child.stderr)]).then(([[code], complaint]) => {
      if (code !== 0) throw new Error(complaint.trim() || "The file could not be reached");
    });
    // It is awaited later, and must not count as unhandled until then.
    ended.catch(() => {});
    return { child, ended };
  }
  return {
    makeFolder: (path) => start('mkdir -p "$1"', [path], signal).ended,
    async write(path, bytes, mode = 0o644) {
      const partial = join(dirname(path), `.baton-${randomUUID()}`);
      const { child, ended } = start('mkdir -p "$1" && exec cat >"$2"', [dirname(path), partial], signal);
      try {
        await pipeline(bytes, child.stdin).finally(() => ended);
        const place = 'chmod "$1" "$2" && if [ -d "$3" ]; then rm -rf "$3"; fi && mv -f "$2" "$3"';
        await start(place, [mode.toString(8), partial, path], signal).ended;
      } catch (error) {
        await start('rm -f "$1"', [partial], undefined).ended.catch(() => {});
        throw error;
      }
    },
    async *read(path) {
      const { child, ended } = start('exec cat "$1"', [path], signal);
      try {
        yield* child.stdout;
        await ended;
      } finally {
        child.kill("SIGKILL");
      }
    },
  };
}
