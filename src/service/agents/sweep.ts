import { couldBeId } from "../../store/rows.ts";
import { markedFiles, noteFiles } from "../../triggers/file/marks.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { SWEEP, SWEPT } from "./protocol.ts";
import { callingAgent } from "./work.ts";

export const sweepHost = operation(
  {
    needs: "execute",
    summary: "Says which folders to delete and which files to look for",
    request: SWEEP,
    answer: SWEPT,
  },
  async (needs: Needs, caller, { folders, files, after }) => {
    const { store, runs } = needs.server;
    const [{ name, namespaces }, times] = [callingAgent(needs, caller), runs.retention.times()];
    const removed = await store.removals.among(folders.filter(couldBeId));
    if (!times) return { deleted: removed, files: [] };
    const views = namespaces.map((namespace) => needs.in(namespace).store);
    for (const view of views) await noteFiles(view, name, files, times);
    const deleted = [...removed, ...(await runs.retention.deletedAmong(folders, times.beforeMs))];
    return { deleted, ...(after ? await markedFiles(views, name, after) : { files: [] }) };
  },
);
