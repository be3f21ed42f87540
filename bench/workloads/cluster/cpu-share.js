import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const ROOT = "/sys/fs/cgroup";
/** Short, so that a server is slow all the time. With the default of 100 ms it would be fast and frozen in turns. */
const PERIOD_US = 10_000;

const isVersion2 = () => existsSync(join(ROOT, "cgroup.controllers"));

/** A new cgroup, which holds all the threads of a process to a share of a core. Remove it once that process has ended. */
export function cpuGroup() {
  const folder = join(ROOT, isVersion2() ? "" : "cpu", `baton-bench-${randomBytes(4).toString("hex")}`);
  const write = (file, value) => writeFileSync(join(folder, file), String(value));
  try {
    mkdirSync(folder);
  } catch (cause) {
    throw new Error(`Holding a server to a share of a core needs Linux's cgroups, and root: ${cause.message}`);
  }
  return {
    add: (pid) => write("cgroup.procs", pid),
    /** Without a share, it lifts the limit. */
    limit(share) {
      if (isVersion2()) return write("cpu.max", `${share ? share * PERIOD_US : "max"} ${PERIOD_US}`);
      write("cpu.cfs_period_us", PERIOD_US);
      write("cpu.cfs_quota_us", share ? share * PERIOD_US : -1);
    },
    remove: () => rmdirSync(folder),
  };
}
