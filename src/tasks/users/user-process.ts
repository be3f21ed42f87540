// Runs one command as another user. It starts as root, and so with nothing that the flow has chosen: its order comes on
// file descriptor 3 once its pid is on disk. `spawn` alone cannot set supplementary groups.
import { spawn } from "node:child_process";
import { closeSync, readFileSync, writeSync } from "node:fs";
import { constants } from "node:os";
import type { Account } from "./accounts.ts";

export type UserOrder = { account: Account; shellArgs: string[]; cwd: string; env: NodeJS.ProcessEnv };

/** Node has these on every POSIX system. */
type Posix = { initgroups(user: string, gid: number): void; setgid(gid: number): void; setuid(uid: number): void };

/** The whole process group gets them, and the command decides whether it ends. */
const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;
/** As a shell says that it could not run a command. */
const CANNOT_RUN = 126;

function fail({ message }: Error): never {
  writeSync(2, `baton-user: ${message}\n`);
  process.exit(CANNOT_RUN);
}

function run({ account: { name, uid, gid }, shellArgs, cwd, env }: UserOrder): void {
  const posix = process as unknown as Posix;
  posix.initgroups(name, gid);
  posix.setgid(gid);
  posix.setuid(uid);
  // Only now, so that the folder is one which the user may enter.
  process.chdir(cwd);
  const child = spawn("/bin/sh", shellArgs, { env, stdio: "inherit" }).on("error", fail);
  const ignore = (): void => {};
  for (const signal of SIGNALS) process.on(signal, ignore);
  child.on("exit", (code, signal) => {
    if (!signal) process.exit(code ?? 1);
    process.off(signal, ignore).kill(process.pid, signal);
    process.exit(128 + constants.signals[signal]);
  });
}

try {
  const order = readFileSync(3, "utf8");
  closeSync(3);
  if (order) run(JSON.parse(order) as UserOrder);
} catch (error) {
  fail(error as Error);
}
