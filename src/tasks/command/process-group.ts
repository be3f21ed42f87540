import { setTimeout as sleep } from "node:timers/promises";
import { type ProcessEntry, processTable } from "./process-table.ts";

export type ProcessIdentity = { pid: number; birth: string };

/** Enough to know a process group again after a crash. `mark` is a `NAME=value` that only its processes inherit. */
export type GroupIdentity = ProcessIdentity & { mark: string };

const MAX_POLL_MS = 100;
const LISTING_MS = 25;

let nextListing: Promise<ProcessEntry[]> | undefined;
let self: ProcessIdentity | undefined;

export async function identifySelf(): Promise<ProcessIdentity> {
  self ??= { pid: process.pid, birth: (await processTable.find(process.pid))?.birth ?? "" };
  return self;
}

export async function isAnotherLiveProcess({ pid, birth }: ProcessIdentity): Promise<boolean> {
  const found = pid === process.pid ? undefined : await processTable.find(pid);
  return found?.isLive === true && found.birth === birth;
}

export async function identifyGroup(pid: number, mark: string): Promise<GroupIdentity> {
  return { pid, birth: (await processTable.find(pid))?.birth ?? "", mark };
}

export async function isSameGroup({ pid, birth, mark }: GroupIdentity): Promise<boolean> {
  const leader = await processTable.find(pid);
  if (leader) return leader.birth === birth;
  // A group outlives its leader, but so does that of a daemon which got the same pid later.
  for (const member of await liveMembers(pid)) {
    if (await processTable.hasVariable(member.pid, mark)) return true;
  }
  return false;
}

/** Sends TERM, then KILL once the grace is over or forced, and resolves when no live process is left. */
export async function endGroup(group: number, graceMs: number, force?: AbortSignal): Promise<void> {
  const killAt = performance.now() + graceMs;
  if (!signalGroup(group, "SIGTERM")) return;
  // A stopped process cannot act on TERM.
  signalGroup(group, "SIGCONT");
  for (let pollMs = 2; ; pollMs = Math.min(pollMs * 2, MAX_POLL_MS)) {
    await sleep(pollMs);
    if (!signalGroup(group, force?.aborted || performance.now() >= killAt ? "SIGKILL" : 0)) return;
    if ((await liveMembers(group)).length === 0) break;
  }
  // Zombies keep the group in being. A process forked during the last listing may hide among them.
  signalGroup(group, "SIGKILL");
}

async function liveMembers(group: number): Promise<ProcessEntry[]> {
  // It is made after it is asked for, so it is never out of date, and all who ask meanwhile share it.
  nextListing ??= sleep(LISTING_MS).then(() => {
    nextListing = undefined;
    return processTable.all();
  });
  return (await nextListing).filter((entry) => entry.group === group && entry.isLive);
}

/** Returns whether the group exists. */
function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  // To kill(2), 0 is our own group and -1 is every process.
  if (!(group > 1)) throw new Error(`${group} is not a command's process group`);
  try {
    return process.kill(-group, signal);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}
