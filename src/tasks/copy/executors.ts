import { rm } from "node:fs/promises";
import { resolve } from "node:path";
import type { Outcome } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../executor.ts";
import { HOST_USES } from "../guard.ts";
import { inRelease } from "../release.ts";
import { RunFolders } from "../run-folders.ts";
import type { Half, HalfInput, Pipes } from "./half.ts";

/** Few enough that their buffers stay small together. */
export const COPY_SLOTS = 32;
const MAX_PIECE_BYTES = 384 * 1024;

type Options = { workDir: string; limits: Limits; pipes: Pipes };

/** A copy is two attempts, one where the files are and one where they go. */
export function copyExecutors({ workDir, limits, pipes }: Options): Record<"send" | "receive", Executor> {
  const folders = new RunFolders(workDir);
  // As base64, a piece must fit a request.
  const pieceBytes = Math.min(MAX_PIECE_BYTES, Math.ceil(limits.payloadBytes / 2));
  const executor = (load: () => Promise<(half: Half) => Promise<Json>>): Executor => ({
    slots: COPY_SLOTS,
    repeatable: false,
    async run(input, signal, context): Promise<Outcome> {
      const { runId, keep, guard } = context;
      (await guard?.())?.refuse(HOST_USES.copy);
      const given = input as HalfInput;
      // Resolving drops the last slash, which says that the path is a folder.
      const named = resolve(folders.pathOf(runId), given.path) + (given.path.endsWith("/") ? "/" : "");
      const path = await inRelease(named, given.release);
      try {
        if (given.flowFiles)
          await (await import("../files/flow-files.ts")).addFlowFiles(given.flowFiles, folders, context, signal);
        return {
          status: "succeeded",
          output: await (await load())({ ...given, path, pipes, pieceBytes, signal, keep }),
        };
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
    send: executor(async () => (await import("./send.ts")).send),
    receive: executor(async () => (await import("./receive.ts")).receive),
  };
}
