import { lstat, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { Outcome } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../executor.ts";
import { HOST_USES } from "../guard.ts";
import { inRelease } from "../release.ts";
import { RunFolders } from "../run-folders.ts";
import type { Users } from "../users/accounts.ts";
import { withFolder } from "../users/lending.ts";
import type { Half, HalfInput, Pipes } from "./half.ts";

/** Few enough that their buffers stay small together. */
export const COPY_SLOTS = 32;
const MAX_PIECE_BYTES = 384 * 1024;

type Options = { workDir: string; limits: Limits; pipes: Pipes; users?: Users };

/** A copy is two attempts, one where the files are and one where they go. */
export function copyExecutors({ workDir, limits, pipes, users }: Options): Record<"send" | "receive", Executor> {
  const folders = new RunFolders(workDir);
  // As base64, a piece must fit a request.
  const pieceBytes = Math.min(MAX_PIECE_BYTES, Math.ceil(limits.payloadBytes / 2));
  const executor = (side: "send" | "receive", load: () => Promise<(half: Half) => Promise<Json>>): Executor => ({
    slots: COPY_SLOTS,
    repeatable: false,
    async run(input, signal, context): Promise<Outcome> {
      const { runId, keep, guard } = context;
      (await guard?.())?.refuse(HOST_USES.copy);
      const given = input as HalfInput;
      // Resolving drops the last slash, which says that the path is a folder.
      const named = resolve(folders.pathOf(runId), given.path) + (given.path.endsWith("/") ? "/" : "");
      const path = await inRelease(named, given.release);
      const runFolder = resolve(folders.pathOf(runId));
      const mayHaveOthersLinks = users?.lendsFolders && join(path, "/").startsWith(join(runFolder, "/"));
      async function copy(): Promise<Outcome> {
        if (given.flowFiles)
          await (await import("../files/flow-files.ts")).addFlowFiles(given.flowFiles, folders, context, signal);
        if (mayHaveOthersLinks)
          await demandInside(runFolder, side === "send" ? path : join(path, given.name === ".." ? "" : given.name));
        const output = await (await load())({ ...given, path, pipes, pieceBytes, signal, keep });
        return { status: "succeeded", output };
      }
      try {
        if (!mayHaveOthersLinks) return await copy();
        await folders.make(runId);
        return await withFolder(runFolder, undefined, signal, context, copy);
      } catch (error) {
        return signal.aborted ? { status: "canceled" } : { status: "failed", error: (error as Error).message };
      }
    },
    async recover(handle) {
      const { draft } = handle as { draft?: string };
      if (draft) await rm(draft, { recursive: true, force: true });
    },
  });
  return {
    send: executor("send", async () => (await import("./send.ts")).send),
    receive: executor("receive", async () => (await import("./receive.ts")).receive),
  };
}

/** Throws if a link leads the path out of the run's folder, as far as the path exists. */
async function demandInside(runFolder: string, path: string): Promise<void> {
  const { realPathInside } = await import("../files/input-files.ts");
  if (await lstat(resolve(path)).catch(() => undefined)) await realPathInside(runFolder, path);
  else await demandInside(runFolder, dirname(path));
}
