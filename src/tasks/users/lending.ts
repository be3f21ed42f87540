// A run's folder belongs to the agent, or is lent to one user while that user's commands run. The agent works in it
// with its own rights only while no other user can change what a path there leads to.
import { once } from "node:events";
import { chmod, lchown, lstat, readdir } from "node:fs/promises";
import type { ExecutorContext } from "../executor.ts";
import type { Account } from "./accounts.ts";

interface Loan {
  /** Unset for the agent itself. */
  account: Account | undefined;
  holders: number;
  ready: Promise<void>;
  over: { promise: Promise<void>; resolve(): void };
}

/** By folder. */
const loans = new Map<string, Loan>();

/** Does the work while the folder is this user's, or without one the agent's. One user's work goes side by side. */
export async function withFolder<T>(
  folder: string,
  account: Account | undefined,
  signal: AbortSignal,
  { log }: Pick<ExecutorContext, "log">,
  work: () => Promise<T>,
): Promise<T> {
  const isInTheWay = (other: Loan): boolean => other.account?.uid !== account?.uid || other.holders === 0;
  for (let other = loans.get(folder); other && isInTheWay(other) && !signal.aborted; other = loans.get(folder)) {
    const holder = other.account?.name ?? "root";
    if (other.holders > 0) void log("stderr", `Waiting for the run's folder, in which a task works as ${holder}\n`);
    const done = new AbortController();
    await Promise.race([other.over.promise, once(signal, "abort", done)]).finally(() => done.abort());
  }
  signal.throwIfAborted();
  const loan = loans.get(folder) ?? open(folder, account);
  loan.holders++;
  try {
    await loan.ready;
    return await work();
  } finally {
    if (--loan.holders === 0) await close(folder, loan);
  }
}

function open(folder: string, account: Account | undefined): Loan {
  let resolve = (): void => {};
  const promise = new Promise<void>((done) => (resolve = done));
  const ready = account ? handOver(Buffer.from(folder), account) : takeBack(folder);
  const loan = { account, holders: 0, ready, over: { promise, resolve } };
  loans.set(folder, loan);
  return loan;
}

async function close(folder: string, { account, over }: Loan): Promise<void> {
  try {
    if (account) await takeBack(folder);
  } finally {
    loans.delete(folder);
    over.resolve();
  }
}

/** Closes a run's folder to other users, also if a crash has left it lent. */
export async function takeBack(folder: string): Promise<void> {
  const stats = await lstat(folder).catch(unlessGone);
  if (!stats?.isDirectory()) return;
  if (stats.uid !== 0) await handOver(Buffer.from(folder), undefined);
  await chmod(folder, 0o700);
}

/**
 * Makes each folder root's before it is read, so that a process which a command has left behind cannot swap its entries
 * for links. With an account, all then goes to that, from the inside out. Otherwise files keep their owners.
 * Paths are bytes, since a name may not be text.
 */
async function handOver(path: Buffer, account: Account | undefined, device?: number): Promise<void> {
  const stats = await lstat(path);
  // What is mounted here, or has a second name, may belong to something outside.
  if (stats.dev !== (device ?? stats.dev) || (!stats.isDirectory() && stats.nlink > 1)) return;
  // A link keeps its owner, which tells who made it.
  if (stats.isSymbolicLink()) return;
  if (stats.isDirectory()) {
    await lchown(path, 0, -1);
    await chmod(path, device === undefined ? 0o700 : stats.mode & 0o755);
    for (const entry of await readdir(path, { encoding: "buffer" }))
      await handOver(Buffer.concat([path, Buffer.from("/"), entry]), account, stats.dev).catch(unlessGone);
  }
  if (account && (stats.isDirectory() || stats.uid !== account.uid)) await lchown(path, account.uid, account.gid);
}

/** A command of the agent's own user may be deleting files meanwhile. */
function unlessGone(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}
