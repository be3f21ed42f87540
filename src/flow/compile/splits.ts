import { splitKind } from "../../engine/kinds/split.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { asNumber } from "../../expressions/json.ts";
import type { Sliced } from "../../expressions/slices.ts";
import type { Outgoing } from "../check/check-edges.ts";
import { reaching } from "../check/search.ts";
import type { Link, Task } from "../model.ts";
import { edgeOf } from "./edges.ts";
import { earliest, timeoutOf, withEmptyOutput } from "./tasks.ts";

/** Makes each split's edges its branches, and leads the split itself to its join. `isWhole`: no edge was left out. */
export function* connectSplits(tasks: ReadonlyMap<string, Task>, outgoing: Outgoing, isWhole: boolean): Sliced<void> {
  const splits = [...tasks.values()].filter(({ verb }) => verb === "split");
  const joins = pairJoins(tasks, splits);
  if (splits.length === 0) return;
  const incoming = groupBy([...outgoing.values()].flat(), ({ to }) => to);
  for (const split of splits) {
    yield;
    const links = outgoing.get(split) ?? [];
    const join = joins.get(split);
    const joining = join && leadingTo(join, split, outgoing, incoming);
    const branches = links.map((link) => ({ ...edgeOf(link), counts: joining?.has(link.to) ?? true }));
    const counted = branches.filter(({ counts }) => counts).length;
    if (isWhole && links.length === 0) {
      split.key.report("split.empty", `The split has no branches. Add edges such as "${split.node.name} -> TASK".`);
    } else if (isWhole && join) checkNeed(join, counted);
    split.node.kind = withEmptyOutput(splitKind(branches, join && needOf(join)), split);
    split.node.edges = join ? [{ on: "completed", to: join.node }] : [];
    split.joined = join && joining && { join, need: needOf(join), leading: joining };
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

/** Holds the first task of each branch that has a path to the join. A path through the split is another visit's. */
function leadingTo(join: Task, split: Task, outgoing: Outgoing, incoming: Map<Task, Link[]>): Set<Task> {
  const after = (task: Task): Task[] => (outgoing.get(task) ?? []).map(({ to }) => to).filter((to) => to !== split);
  const before = (task: Task): Task[] =>
    (incoming.get(task) ?? []).flatMap(({ from }) => (typeof from === "string" || from === split ? [] : from));
  // Either search alone may wander over the whole flow for every split, so they take turns until one is done.
  const [behind, ahead] = [new Set([join]), new Set(after(split))];
  const forward = ahead.values();
  for (const task of behind) {
    for (const earlier of before(task)) behind.add(earlier);
    const { value: next } = forward.next();
    if (!next) return reaching([join], (later) => before(later).filter((earlier) => ahead.has(earlier)));
    if (next !== join) for (const later of after(next)) ahead.add(later);
  }
  return behind;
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
