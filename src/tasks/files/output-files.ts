import { createReadStream, existsSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { FileReference, Outcome } from "../../engine/run.ts";
import type { Content } from "../../store/blobs/content.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { ExecutorContext } from "../executor.ts";
import type { UserFiles } from "../users/user-files.ts";
import { realPathInside } from "./input-files.ts";
import { isTrouble } from "./reference.ts";
import { matching } from "./search.ts";

/** How often a bucket that is down is tried, a second apart. */
const BUCKET_TRIES = 15;

/** By its path in the folder, where each file really lies. A folder stands for all the files in it. */
export async function findOutputs(
  runFolder: string,
  folder: string,
  patterns: string[],
  asUser?: UserFiles,
): Promise<Map<string, string>> {
  const paths = new Map<string, string>();
  for (const written of patterns) {
    // So that no folder outside is searched.
    if (existsSync(join(folder, written))) await realPathInside(runFolder, join(folder, written));
    const matches = await matching(written, folder, { takesWholeFolder: true });
    if (matches.length === 0)
      throw new Error(`${JSON.stringify(written)} in "output_files" matches no file in ${folder}`);
    for (const { path, passedOver } of matches) {
      // The name may be one in a folder that the user cannot list.
      if (asUser)
        await realPathInside(runFolder, dirname(path)).catch(() => {
          throw new Error(`A link leads ${JSON.stringify(written)} out of the run's folder`);
        });
      if (passedOver) throw new Error(`${JSON.stringify(relative(folder, path))} cannot be kept. ${passedOver}`);
      paths.set(relative(folder, path), await realPathInside(runFolder, path));
    }
  }
  return new Map([...paths].sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The command has had its effect, so trouble with the store is waited out, and never leads to another try. */
export async function keepOutputs(
  paths: Map<string, string>,
  folder: string,
  signal: AbortSignal,
  context: ExecutorContext,
  asUser?: UserFiles,
): Promise<Outcome> {
  let trouble: Error | undefined;
  async function keep(path: string): Promise<Content> {
    for (let tries = 1; ; tries++) {
      try {
        return await context.files.keep(
          () => asUser?.read(path) ?? createReadStream(path, { signal, highWaterMark: 1024 * 1024 }),
        );
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof Error)) throw error;
        const isBucketDown = isTrouble(error, "bucket") && tries < BUCKET_TRIES;
        const mayPass = isBucketDown || error instanceof StoreUnavailable;
        if (mayPass && !trouble) void context.log("stderr", `Waiting to store the files: ${error.message}\n`);
        trouble = error;
        if (!mayPass) throw error;
        await sleep(1000, undefined, { signal });
      }
    }
  }
  const files: [string, FileReference][] = [];
  try {
    for (const [path, real] of paths) files.push([path, { name: basename(path), ...(await keep(real)) }]);
    return { status: "succeeded", files: Object.fromEntries(files) };
  } catch (error) {
    if (!trouble) throw signal.aborted ? signal.reason : error;
    const why = `The command succeeded, but its files could not be stored: ${trouble.message.replace(/\.$/, "")}`;
    return { status: "failed", final: true, error: `${why}. They are in ${folder} on ${hostname()}` };
  }
}
