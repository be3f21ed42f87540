import { splitKind } from "../engine/kinds/split.ts";
import { asNumber } from "../expressions/json.ts";
import { groupLinks, type Outgoing } from "./check-edges.ts";
import type { Link } from "./edges.ts";
import { earliest, type Task, timeoutOf, withEmptyOutput } from "./tasks.ts";

/** Makes each split's edges its branches, and leads the split itself to its join. `isWhole`: no edge was left out. */
export function connectSplits(tasks: ReadonlyMap<string, Task>, outgoing: Outgoing, isWhole: boolean): void {
  const splits = [...tasks.values()].filter(({ verb }) => verb === "split");
  const joins = pairJoins(tasks, splits);
  const incoming = groupLinks([...outgoing.values()].flat(), ({ to }) => to);
  for (const split of splits) {
    const links = outgoing.get(split) ?? [];
    const join = joins.get(split);
    const joining = join && leadingTo(join, split, links, incoming);
    const branches = links.map((link) => ({
      if: link.if,
      set: link.set,
      to: link.to.node,
      counts: joining?.has(link.to) ?? true,
    }));
    const counted = branches.filter(({ counts }) => counts).length;
    if (isWhole && links.length === 0) {
      split.key.report("split.empty", `The split has no branches. Add edges such as "${split.node.name} -> TASK".`);
    } else if (isWhole && join) checkNeed(join, counted);
    split.node.kind = withEmptyOutput(splitKind(branches, join && needOf(join)));
    split.node.edges = join ? [{ on: "completed", to: join.node }] : [];
    if (join) split.node.deadline = earliest(timeoutOf(split.field), timeoutOf(join.field));
  }
}

/** By split, its join. */
function pairJoins(tasks: ReadonlyMap<string, Task>, splits: Task[]): Map<Task, Task> {
  const joins = new Map<Task, Task>();
  const names = splits.map(({ node }) => node.name);
  for (const join of tasks.values()) {
    const named = join.verb === "join" ? join.field.get("join")?.main("split") : undefined;
    if (!named) continue;
    const split = tasks.get(named.text);
    const other = split && joins.get(split)?.node.name;
    if (split?.verb !== "split") named.reportUnknown("split", named.text, names);
    else if (other) named.report("join.several", `"${other}" already joins "${named.text}". A split has one join.`);
    else joins.set(split, join);
  }
  return joins;
}

/** Walks back from the join until every branch is found. A path through the split again is another visit's. */
function leadingTo(join: Task, split: Task, branches: Link[], incoming: Map<Task, Link[]>): Set<Task> {
  const sought = new Set(branches.map(({ to }) => to));
  const found = new Set([join]);
  for (const task of found) {
    if (sought.delete(task) && sought.size === 0) break;
    for (const { from } of incoming.get(task) ?? []) if (typeof from !== "string" && from !== split) found.add(from);
  }
  return found;
}

function needOf(join: Task): number | undefined {
  const need = join.field.get("join")?.get("need")?.value;
  return need === "any" ? 1 : asNumber(need);
}

function checkNeed(join: Task, branches: number): void {
  const { name, joins } = join.node;
  if (branches === 0) {
    join.key.report("join.unreached", `No branch of "${joins}" leads here. Add edges such as "TASK -> ${name}".`);
  } else if ((needOf(join) ?? 0) > branches) {
    const message = `"need" is more than the number of branches that lead here, which is ${branches}.`;
    join.field.get("join")?.get("need")?.report("join.need", message);
  }
}
