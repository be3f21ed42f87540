import { spawnSync } from "node:child_process";

/** A zombie has ended: it only waits for a parent, which a container may lack. */
export function isAlive(pid: number) {
  return /^[^Z]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim());
}

/** A shell command whose child ignores SIGTERM and prints `child PID`. The child gives up after a minute. */
export const STUBBORN = `sh -c 'trap "" TERM; echo child $$; exec sleep 60' & wait`;
