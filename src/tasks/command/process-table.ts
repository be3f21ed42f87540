import { execFile } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { promisify } from "node:util";

export interface ProcessEntry {
  pid: number;
  group: number;
  /** False for a zombie. */
  isLive: boolean;
  /** Tells the process from any other that gets its pid, on this boot or another. */
  birth: string;
}

export interface ProcessTable {
  /** Where its pids hold. Both are empty on a system that has no containers. */
  place(): { boot: string; namespace: string };
  find(pid: number): Promise<ProcessEntry | undefined>;
  all(): Promise<ProcessEntry[]>;
  /** Whether the process started with this `NAME=value`. */
  hasVariable(pid: number, assignment: string): Promise<boolean>;
}

let bootId: string | undefined;

/** Empty when the process has gone or is another user's secret. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch (error) {
    if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) return "";
    throw error;
  }
}

function boot(): string {
  bootId ??= readProc("sys/kernel/random/boot_id").trim();
  return bootId;
}

function readStat(pid: number): ProcessEntry | undefined {
  const stat = readProc(`${pid}/stat`);
  if (!stat) return undefined;
  // Numbered as in proc(5). The second field is the program's name, which may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, group, threads, startTicks] = [3, 5, 20, 22].map((number) => fields[number - 3]);
  return { pid, group: Number(group), isLive: state !== "Z" || Number(threads) > 1, birth: `${boot()} ${startTicks}` };
}

/** For Linux, where a container often has no `ps`. */
export const procTable: ProcessTable = {
  place: () => ({ boot: boot(), namespace: readlinkSync("/proc/self/ns/pid") }),
  find: async (pid) => readStat(pid),
  all: async () => readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) && readStat(Number(name))) || []),
  hasVariable: async (pid, assignment) => readProc(`${pid}/environ`).split("\0").includes(assignment),
};

async function ps(...args: string[]): Promise<string> {
  try {
    const options = { env: { LC_ALL: "C", TZ: "UTC" }, maxBuffer: Number.POSITIVE_INFINITY };
    return (await promisify(execFile)("/bin/ps", args, options)).stdout;
  } catch (error) {
    const noneMatched = (error as { code?: unknown }).code === 1;
    if (noneMatched) return "";
    throw error;
  }
}

async function listWithPs(...selection: string[]): Promise<ProcessEntry[]> {
  const listing = await ps(...selection, "-o", "pid=", "-o", "pgid=", "-o", "stat=", "-o", "lstart=");
  return [...listing.matchAll(/(\d+) +(\d+) +(\S+) +(.*\S)/g)].map(([, pid, group, state = "", birth = ""]) => ({
    pid: Number(pid),
    group: Number(group),
    isLive: !state.startsWith("Z"),
    birth,
  }));
}

export const psTable: ProcessTable = {
  place: () => ({ boot: "", namespace: "" }),
  find: async (pid) => (await listWithPs("-p", String(pid)))[0],
  all: () => listWithPs("-A"),
  hasVariable: async (pid, assignment) => (await ps("eww", "-o", "command=", "-p", String(pid))).includes(assignment),
};

export const processTable = process.platform === "linux" ? procTable : psTable;
