import { isAbsolute, join } from "node:path";
import type { Outcome } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import type { ExecutorContext } from "../executor.ts";
import { inputText } from "../input-text.ts";
import type { UserFiles } from "../users/user-files.ts";
import { inputFilesOf, layOut, makeFolderInside } from "./input-files.ts";
import { findOutputs, keepOutputs } from "./output-files.ts";
import { demandInnerPath, innerPath } from "./reference.ts";

export type FileSettings = { inputFiles?: Json; outputFiles?: Json; cwd?: string };

/** By path, the hash of what a command was given there, or nothing for what it writes. */
type Uses = Map<string, string | undefined>;

/** The commands that are running on this host, with their ends. */
const running = new Map<Uses, Promise<unknown>>();

/**
 * Lays out a command's `input_files`, runs it, and keeps its `output_files`. `home` is the run's folder or its item's,
 * and `command` is told the folder that the paths are relative to.
 */
export async function withFiles(
  { inputFiles, outputFiles = [], cwd = "." }: FileSettings,
  { runFolder, home, asUser }: { runFolder: string; home: string; asUser?: UserFiles },
  signal: AbortSignal,
  context: ExecutorContext,
  command: (folder: string) => Promise<Outcome>,
): Promise<Outcome> {
  const folder = join(home, (isAbsolute(cwd) ? undefined : innerPath(cwd)) ?? "");
  const inputs = [...inputFilesOf(inputFiles)].map(([path, reference]) => [join(folder, path), reference] as const);
  const patterns = [outputFiles].flat().map((pattern) => demandInnerPath(inputText(pattern), "output_files"));
  const uses: Uses = new Map(inputs.map(([path, { sha256 }]) => [path, sha256]));
  for (const pattern of patterns) uses.set(join(folder, pattern), undefined);

  return inTurn(uses, signal, async () => {
    await makeFolderInside(runFolder, folder, asUser);
    for (const [path, reference] of inputs)
      await layOut(context.files, reference, runFolder, path, asUser).catch((error: unknown) => {
        throw signal.aborted ? signal.reason : error;
      });
    const outcome = await command(folder);
    if (outcome.status !== "succeeded" || patterns.length === 0) return outcome;
    const paths = await findOutputs(runFolder, folder, patterns, asUser).catch((error: Error) => error);
    if (paths instanceof Error) return { ...outcome, status: "failed", error: paths.message };
    return { ...outcome, ...(await keepOutputs(paths, folder, signal, context, asUser)) };
  });
}

/** Branches of one run share its folder, so those that want different files at one path go one after the other. */
async function inTurn<T>(uses: Uses, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const clashes = ([others]: [Uses, unknown]): boolean =>
    [...uses].some(([path, sha256]) => others.has(path) && (sha256 === undefined || others.get(path) !== sha256));
  const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
  for (let other = [...running].find(clashes); other && !signal.aborted; other = [...running].find(clashes))
    await Promise.race([other[1], stopped]);
  signal.throwIfAborted();
  const done = work().finally(() => running.delete(uses));
  running.set(
    uses,
    done.catch(() => {}),
  );
  return done;
}
