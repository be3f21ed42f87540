import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { chmod, copyFile, lstat, mkdir, readdir, rename, rm, utimes } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { LRUCache } from "lru-cache";
import { type Bytes, verified } from "../../store/blobs/content.ts";
import type { ExecutorContext } from "../executor.ts";
import { onceThereIsRoom } from "../room.ts";
import type { RunFiles } from "../run-files.ts";
import type { RunFolders } from "../run-folders.ts";
import type { UserFiles } from "../users/user-files.ts";

/** One of a flow's files. `name` is its path from the flow's folder, and from a run's. */
export type ListedFile = { name: string; sha256: string; mode: number };

export const CACHE = "cache";
const [CACHED_BYTES, CACHED_FILES] = [1024 ** 3, 10_000];
/** A part that has not grown for this long was left by a crash. */
const PART_MS = 3_600_000;

const lists = new LRUCache<string, ListedFile[]>({ maxSize: 20_000, sizeCalculation: ({ length }) => length + 1 });
/** By path, how each file was when it was laid out. */
const stamps = new LRUCache<string, string>({ max: 20_000 });
const busy = new Map<string, Promise<unknown>>();

/**
 * Makes a run's folder, or an item's, hold its flow's files. `list` names the blob that lists them. Each is a copy, so no
 * task writes to the cache, and comes by a rename, so none sees half of it. What an earlier task has done to them is undone,
 * unless `keepsChanges` is set.
 */
export function layOutFlowFiles(
  list: string,
  workDir: string,
  folder: string,
  store: RunFiles,
  signal: AbortSignal,
  { keepsChanges = false, asUser }: { keepsChanges?: boolean; asUser?: UserFiles } = {},
): Promise<void> {
  return inTurn(folder, signal, async () => {
    const files = lists.get(list) ?? ((await json(store.read(list))) as ListedFile[]);
    lists.set(list, files);
    const [cache, made] = [join(workDir, CACHE), new Set([workDir])];
    async function makeFolder(path: string): Promise<void> {
      if (made.has(path)) return;
      await makeFolder(dirname(path));
      await repairFolder(path);
      made.add(path);
    }
    let hasFetched = false;
    for (const file of files) {
      const [path, part] = [join(folder, file.name), join(cache, `${randomUUID()}.part`)];
      if (keepsChanges && existsSync(path)) continue;
      if (!asUser) await makeFolder(dirname(path));
      if (stamps.get(path) === (await stampOf(path, file))) continue;
      await makeFolder(cache);
      try {
        if (await fetchInto(part, join(cache, file.sha256), file.sha256, store, signal)) hasFetched = true;
        if (asUser) await asUser.write(path, createReadStream(part), file.mode).then(() => rm(part));
        else await moveIntoPlace(part, path, file.mode);
        stamps.set(path, await stampOf(path, file));
      } catch (error) {
        await rm(part, { force: true });
        signal.throwIfAborted();
        throw new Error(`The flow's file ${file.name} could not be laid out: ${(error as Error).message}`);
      }
    }
    if (hasFetched) await trimCache(cache);
  });
}

async function moveIntoPlace(part: string, path: string, mode: number): Promise<void> {
  await chmod(part, mode);
  // Any write then changes the time, even one in the same tick of the clock.
  await utimes(part, new Date(), new Date(Date.now() - 2000));
  if ((await lstat(path).catch(() => undefined))?.isDirectory()) await rm(path, { recursive: true });
  await rename(part, path);
}

/** For a task that is no command: adds those of the flow's files that are not in the run's folder. */
export async function addFlowFiles(
  list: string,
  folders: RunFolders,
  { runId, files }: ExecutorContext,
  signal: AbortSignal,
): Promise<void> {
  await onceThereIsRoom(() => folders.make(runId), signal);
  const folder = resolve(folders.pathOf(runId));
  await layOutFlowFiles(list, dirname(folder), folder, files, signal, { keepsChanges: true });
}

/** A task may have put a link in its place, which must not be followed, or taken away the right to write. */
async function repairFolder(path: string): Promise<void> {
  const stats = await lstat(path).catch(() => undefined);
  if (stats && !stats.isDirectory()) await rm(path, { force: true });
  if (!stats?.isDirectory()) await mkdir(path, { recursive: true });
  else if ((stats.mode & 0o700) !== 0o700) await chmod(path, stats.mode | 0o700);
}

async function stampOf(path: string, { sha256 }: ListedFile): Promise<string> {
  const stats = await lstat(path).catch(() => undefined);
  return stats ? [sha256, stats.ino, stats.mode, stats.size, stats.mtimeMs].join() : randomUUID();
}

/** Gives whether it had to go to the store. A command can reach the cache, so what is there is checked at each use. */
async function fetchInto(
  part: string,
  cached: string,
  sha256: string,
  store: RunFiles,
  signal: AbortSignal,
): Promise<boolean> {
  const write = (bytes: Bytes): Promise<void> => pipeline(bytes, createWriteStream(part, { mode: 0o600 }), { signal });
  async function fromCache(): Promise<boolean> {
    if (!(await lstat(cached)).isFile()) return false;
    await write(verified(createReadStream(cached), sha256));
    await utimes(cached, new Date(), new Date());
    return true;
  }
  if (await fromCache().catch(() => false)) return false;
  return inTurn(cached, signal, async () => {
    if (await fromCache().catch(() => false)) return false;
    await write(store.read(sha256));
    await rm(cached, { recursive: true, force: true });
    // A copy that a full disk cuts short fails its check.
    if ((await lstat(part)).size <= CACHED_BYTES) await copyFile(part, cached).catch(() => {});
    return true;
  });
}

/** Keeps the files that were used last. */
async function trimCache(cache: string): Promise<void> {
  const statOf = async (name: string) => ({ name, ...(await lstat(join(cache, name)).catch(() => undefined)) });
  const entries = await Promise.all((await readdir(cache)).map(statOf));
  let [bytes, count] = [0, 0];
  for (const { name, size = 0, mtimeMs = 0 } of entries.sort((a, b) => (b.mtimeMs ?? 0) - (a.mtimeMs ?? 0))) {
    const isPart = name.endsWith(".part");
    if (!isPart) [bytes, count] = [bytes + size, count + 1];
    if (isPart ? mtimeMs < Date.now() - PART_MS : bytes > CACHED_BYTES || count > CACHED_FILES)
      await rm(join(cache, name), { recursive: true, force: true });
  }
}

/** One at a time for each path. */
async function inTurn<T>(path: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  while (busy.has(path) && !signal.aborted) {
    const over = new AbortController();
    await Promise.race([busy.get(path), once(signal, "abort", over)]).finally(() => over.abort());
  }
  signal.throwIfAborted();
  const result = work().finally(() => busy.delete(path));
  busy.set(
    path,
    result.catch(() => {}),
  );
  return result;
}
