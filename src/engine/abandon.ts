import { groupBy } from "../expressions/group-by.ts";
import { DEFAULT_LIMITS } from "../expressions/limits.ts";
import type { Graph } from "./graph.ts";
import type { Node } from "./kind.ts";
import { cancelChild } from "./kinds/call.ts";
import { CANCELED } from "./run.ts";
import type { Run } from "./state.ts";

/**
 * Stands in for a definition that cannot be read, so that its run can still be canceled by force. It tells commands and
 * called runs to stop, and ends the run in the same step.
 */
export function abandon(run: Run): Graph {
  // An earlier forced cancel may be waiting for answers that can no longer be taken.
  const { stopping, sweep } = run.head;
  const head = { ...run.head, stopping: stopping && { ...stopping, force: false }, sweep: undefined };
  if (stopping?.force || sweep) run.apply({ head, attempts: [] });
  const inside = groupBy(run.allAttempts(), ({ token }) => token.parent);
  const node: Node = {
    name: "",
    edges: [],
    kind: {
      enter() {},
      cancel(step, attempt) {
        step.stopExecutor(attempt);
        cancelChild(step, attempt);
        for (const holder of inside.get(attempt.seq) ?? []) step.stop(holder, CANCELED, true);
        return true;
      },
    },
  };
  return {
    limits: DEFAULT_LIMITS,
    slice: Number.POSITIVE_INFINITY,
    edgesFrom: () => [],
    nodeOf: () => node,
    conclude: (_step, outcome) => outcome,
  };
}
