import { levelOf, nextOf, reach, type TaskOutline, tasksInside } from "../engine/outline.ts";
import type { FlowDialect, SavedFlow } from "./dialect.ts";

/**
 * The triggers that begin past an approval. Without any approval, such a trigger leads to a task that another trigger
 * reaches only through one, or that follows one which its own runs never come to.
 */
export async function triggersPastApproval(flows: FlowDialect, { definition }: SavedFlow): Promise<string[]> {
  const { graph, calls } = await flows.load(definition);
  const mayCallsAsk = await hasApproval(flows, calls);
  const asks = ({ role, type }: TaskOutline): boolean => role === "approval" || (mayCallsAsk && type === "call");
  const top = levelOf(graph.outline?.(), 0);
  const gates = new Set([...(top?.tasks.values() ?? [])].filter((task) => [task, ...tasksInside(task)].some(asks)));
  if (!top || gates.size === 0) return [];
  const leaving = ({ ways }: TaskOutline, except: string) => ways.flatMap(({ on, to }) => (on === except ? [] : to));
  const starts = Array.from(graph.firstLinks.keys(), (trigger) => {
    const first = top.entry(trigger).map(({ to }) => to);
    const unapproved = reach(first, (task) => (gates.has(task) ? leaving(task, "succeeded") : nextOf(task)));
    return { trigger, all: reach(first), unapproved };
  });
  const guarded = new Set(starts.flatMap(({ all, unapproved }) => [...all].filter((task) => !unapproved.has(task))));
  return starts.flatMap(({ trigger, all, unapproved }) => {
    const afterSkipped = reach([...gates].flatMap((gate) => (all.has(gate) ? [] : leaving(gate, "failed"))));
    return [...unapproved].some((task) => guarded.has(task) || afterSkipped.has(task)) ? trigger : [];
  });
}

/** Whether one of these flows has an approval, or any that they call. */
async function hasApproval(flows: FlowDialect, called: string[]): Promise<boolean> {
  const names = new Set(called);
  for (const name of names) {
    const saved = flows.current(name);
    const flow = saved && (await flows.load(saved.definition));
    const outline = flow?.graph.outline?.();
    if (outline && tasksInside(outline).some(({ role }) => role === "approval")) return true;
    for (const next of flow?.calls ?? []) names.add(next);
  }
  return false;
}
