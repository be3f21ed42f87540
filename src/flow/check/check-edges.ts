import { type Link, type Nodes, startingTriggers, type Task } from "../model.ts";
import type { Field } from "../read/field.ts";

export type Outgoing = ReadonlyMap<Task | string, Link[]>;

/** Reports edges that no token can ever cross. */
export function checkEdges(outgoing: Outgoing): void {
  for (const [from, links] of outgoing) {
    const isSplit = typeof from !== "string" && from.verb === "split";
    if (!isSplit) checkShadows(links);
    if (!isSplit && typeof from !== "string") continue;
    const message = isSplit
      ? "A split's edges start its branches. To handle their failure, put this edge on its join."
      : 'A trigger never fails. Remove "on".';
    for (const { on, field } of links) if (on === "failed") field?.get("on")?.report("edge.never", message);
  }
}

function checkShadows(links: Link[]): void {
  const takers = new Map<string, Link>();
  for (const link of links) {
    // With a mistake in it, an edge may not say what was meant.
    if ([...(link.field?.entries.values() ?? [])].some(({ key, value }) => key.isRejected || value.isRejected))
      continue;
    const condition = link.field?.get("if")?.text.trim() ?? "true";
    const statuses = link.on === "completed" ? ["succeeded", "failed"] : [link.on];
    const earlier = statuses.map((status) => takers.get(`${status} true`) ?? takers.get(`${status} ${condition}`));
    const [winner] = earlier;
    if (winner && !earlier.includes(undefined)) {
      const fix = link.if ? "Put this one first." : 'Give that one an "if", or use a split to take both.';
      const message = `This edge is never taken, because the earlier one to "${winner.to.node.name}" always wins. ${fix}`;
      link.end.field.report("edge.shadowed", message, link.end.index);
    } else if (!condition.includes("Math.random")) {
      for (const status of statuses) takers.set(`${status} ${condition}`, link);
    }
  }
}

/** Reports tasks that no trigger leads to, and triggers that lead nowhere. */
export function checkReach(outgoing: Outgoing, nodes: Nodes, triggerSection: Field | undefined): void {
  const reached = new Set<Task | string>(startingTriggers(nodes));
  if (reached.size === 0) {
    triggerSection?.report(
      "trigger.missing",
      'These only send signals. Add one that starts a run, as in "manual: { manual: {} }".',
    );
    return;
  }
  for (const from of reached) for (const { to } of outgoing.get(from) ?? []) reached.add(to);
  for (const [name, task] of nodes.tasks) {
    if (!reached.has(task)) task.key.report("task.unreachable", `No trigger leads to "${name}". Add an edge to it.`);
  }
  for (const [name, { key }] of triggerSection?.entries ?? []) {
    if (!reached.has(name) && outgoing.has(name))
      key.report("edge.never", `The trigger "${name}" sends a signal and starts no run. Remove the edges from it.`);
    if (reached.has(name) && !outgoing.has(name))
      key.report("trigger.unused", `The trigger "${name}" leads nowhere. Add an edge from it.`);
  }
}
