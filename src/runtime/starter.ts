import { hasEnded, type Launch } from "../engine/run.ts";
import type { Committer } from "./committer.ts";
import type { Definitions } from "./definitions.ts";
import type { LiveRun } from "./live-run.ts";
import { Refusal } from "./refusal.ts";

export interface Start<T> {
  id: string;
  launch: Launch;
  by: string | undefined;
  /** Is given the new run, or the one that has its key. */
  view(live: LiveRun): T;
  isChore?: boolean;
  /** Is deleted along with the start, if there is one. */
  message?: string;
}

/** Starts a run, unless its key has one already. Starting one id again changes nothing. */
export async function startRun<T>(committer: Committer, definitions: Definitions, start: Start<T>): Promise<T> {
  const { id, launch, by, view, isChore, message } = start;
  const { once } = launch;
  const graph = await definitions.graph(launch);
  const limit = once && JSON.stringify(["once", launch.dialect, launch.guarded, launch.flow, once.key]);
  // The run that has the key, once it is known to stand in nobody's way.
  let superseded: string | undefined;
  for (;;) {
    const result = await committer.submit<{ value: T } | { holder: string }>({
      run: id,
      limit,
      isChore,
      message: once ? undefined : message,
      apply(batch) {
        const holder = limit && batch.limit(limit);
        if (typeof holder === "string" && holder !== id && holder !== superseded) return { holder };
        if (limit) batch.setLimit(limit, id);
        const live = batch.get(id) ?? batch.create(id, launch, graph);
        live.send({ type: "start" }, by);
        return { value: view(live) };
      },
    });
    if ("value" in result) return result.value;
    const reused = await committer.submit({
      run: result.holder,
      isChore,
      apply(batch) {
        const live = batch.get(result.holder);
        if (!live || (once?.again === "refuse-while-going" && hasEnded(live.run.head.status))) return undefined;
        if (once?.again === "reuse") return { value: view(live) };
        throw new Refusal("conflict", `The run ${result.holder} of ${launch.flow} already has the key "${once?.key}"`);
      },
    });
    if (reused) return reused.value;
    superseded = result.holder;
  }
}
