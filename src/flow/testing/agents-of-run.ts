import type { Host } from "../../engine/kind.ts";
import { itemsOf } from "../../engine/kinds/containers.ts";
import type { Run } from "../../engine/state.ts";
import type { FlowGraph } from "../model.ts";
import { isTemplated } from "../values/values.ts";

/** The agents that an `each` went through, with the labels that it asked for. */
export function agentsOf(run: Run, graph: FlowGraph): Record<string, Host["labels"]> | undefined {
  const agents = new Map<string, Host["labels"]>();
  for (const attempt of run.attempts.values()) {
    if (itemsOf(attempt).length === 0) continue;
    const labels = graph.taskOf(attempt, run).field.get("each")?.get("agents")?.pairs();
    const asked = labels?.filter(([, field]) => !isTemplated(field)).map(([key, { text }]) => [key, text]);
    for (const name of asked ? itemsOf(attempt).map(String) : [])
      agents.set(name, { ...agents.get(name), ...Object.fromEntries(asked ?? []) });
  }
  return agents.size > 0 ? Object.fromEntries(agents) : undefined;
}
