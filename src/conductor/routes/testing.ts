import type { Graph } from "../../engine/graph.ts";
import type { Launch } from "../../engine/run.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type CompiledLaunch, Rehearsal } from "../../service/runs/rehearsal.ts";
import type { Executor } from "../../tasks/executor.ts";
import { checkStart } from "../check.ts";
import type { Keeper } from "../dialect.ts";
import { answerFrom, mocksOf, readMocks } from "../mocks.ts";
import type { ApiCall, Routes } from "./call.ts";
import { viewOf } from "./lookup.ts";

/** Of real time, which scripts take. */
export const MAX_TEST_SECONDS = 60;

async function test(call: ApiCall, executors: ReadonlyMap<string, Executor>, signal: AbortSignal): Promise<unknown> {
  const { conductor } = call;
  await call.needs.catalog.refresh();
  const body = call.json();
  const [request, mocks] = [await checkStart(body, conductor.surroundings), readMocks(body)];

  // A definition's text stands in for its id, so that nothing is stored.
  const keep: Keeper = async (def) => conductor.bindText(def);
  const graphs = new Map<string, Graph>();
  const produce = async (launch: Launch): Promise<CompiledLaunch> => {
    const graph = graphs.get(launch.definition) ?? (await conductor.compile(launch.definition));
    graphs.set(launch.definition, graph);
    return { launch, graph };
  };

  const rehearsal: Rehearsal = new Rehearsal({
    startMs: conductor.needs.clock.now(),
    executors,
    signal,
    find: async (child) => produce(await conductor.launch(child, keep)),
    answer: (live, row) => answerFrom(mocksOf(live, mocks, rehearsal), live, row),
  });
  return viewOf(await rehearsal.play(await produce(await conductor.launchOf(request, keep))), true);
}

export function testingRoutes(scripts: ReadonlyMap<string, Executor>): Routes {
  return {
    "POST /workflow/test": (call) =>
      call.whileConnected((gone) => {
        const stop = new AbortController();
        const refuse = (): void =>
          stop.abort(new Refusal("invalid", `The test did not end within ${MAX_TEST_SECONDS} seconds.`));
        if (gone.aborted) refuse();
        gone.addEventListener("abort", refuse);
        const cancelTimer = call.needs.clock.after(MAX_TEST_SECONDS * 1000, refuse);
        return test(call, scripts, stop.signal).finally(cancelTimer);
      }),
  };
}
