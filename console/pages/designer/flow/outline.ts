import {
  type DiagramEdge,
  type DiagramNode,
  detailFrom,
  type Frame,
  isFrame,
  triggerNodeId,
} from "../../../../src/catalog/diagram.ts";
import { entriesOf, itemsOf, type Path, textOf, type Value, valueAt } from "../yaml/value.ts";
import { holdsTasks, type Schema, TRIGGER_KINDS, VERBS } from "./schema.ts";

/** Aliases can multiply a short text without end. */
const MAX_NODES = 20_000;
const MAIN_KEYS = [
  "cron",
  "after",
  "queue",
  "flow",
  "prompt",
  "query",
  "subject",
  "url",
  "in",
  "until",
  "split",
  "path",
  "from",
];

/** The flow's own tasks, a container's, a `finally` or an `undo`. */
export interface Level {
  /** What the ids of its tasks begin with. */
  prefix: string;
  tasks: Path;
  /** A `finally` or an `undo` has none. */
  edges?: Path;
}

export interface FlowNode extends DiagramNode {
  path: Path;
  level: Level;
  /** The level that it holds. */
  inside?: Level;
}

export interface FlowEdge extends DiagramEdge {
  level: Level;
  /** Its item in `edges`, and which arrow of that. Unset if a shortcut implies it. */
  written?: { item: number; hop: number };
}

/** A flow as the canvas shows it. It takes any value, and leaves mistakes for the server to name. */
export interface Outline {
  nodes: FlowNode[];
  edges: FlowEdge[];
}

export const TOP: Level = { prefix: "", tasks: ["tasks"], edges: ["edges"] };

export function cleanupOf(owner: FlowNode | undefined, kind: Frame = "finally"): Level {
  return { prefix: owner ? `${owner.id}.${kind}.` : `${kind}.`, tasks: [...(owner?.path ?? []), kind] };
}

/** The names along an item of `edges`. */
export function namesOn(item: Value | undefined): string[] {
  if (item instanceof Map) return [textOf(item.get("from")), textOf(item.get("to"))];
  return textOf(item)
    .split("->")
    .map((name) => name.trim());
}

function mainText(setting: Value | undefined): string {
  if (Array.isArray(setting)) return setting.map(textOf).join(" ");
  if (!(setting instanceof Map)) return textOf(setting);
  const main = MAIN_KEYS.find((key) => setting.has(key));
  return main
    ? mainText(setting.get(main))
    : [...setting.keys()].filter((key) => key !== "tasks" && key !== "edges").join(", ");
}

function described(value: Value, kinds: Map<string, Schema>): Pick<DiagramNode, "kind" | "detail"> {
  const kind = entriesOf(value).find(([key]) => kinds.has(key))?.[0] ?? "unknown";
  return { kind, detail: detailFrom(textOf(valueAt(value, ["description"])) || mainText(valueAt(value, [kind]))) };
}

export function outlineOf(flow: Value): Outline {
  const [nodes, edges]: [FlowNode[], FlowEdge[]] = [[], []];
  const ids = new Set<string>();

  function addCleanup(owner: FlowNode | undefined, kind: Frame = "finally"): void {
    const inside = cleanupOf(owner, kind);
    if (!(valueAt(flow, inside.tasks) instanceof Map)) return;
    const [id, level] = [inside.prefix, owner?.level ?? TOP];
    const frame = { name: kind, role: "container", kind } as const;
    nodes.push({ ...frame, id, parent: owner?.parent, path: inside.tasks, level, inside });
    if (owner) edges.push({ from: owner.id, to: id, on: kind, level: inside });
    addLevel(inside, id, []);
  }

  function addLevel(level: Level, parent: string | undefined, triggers: FlowNode[]): void {
    const tasks = new Map<string, string>();
    for (const [name, task] of entriesOf(valueAt(flow, level.tasks))) {
      const [id, path, about] = [level.prefix + name, [...level.tasks, name], described(task, VERBS)];
      if (nodes.length >= MAX_NODES || ids.has(id) || name === "") continue;
      const inside = holdsTasks(about.kind)
        ? { prefix: `${id}.`, tasks: [...path, about.kind, "tasks"], edges: [...path, about.kind, "edges"] }
        : undefined;
      const node: FlowNode = { ...about, id, name, role: inside ? "container" : "task", parent, path, level, inside };
      nodes.push(node);
      ids.add(id);
      tasks.set(name, id);
      if (inside) addLevel(inside, id, []);
      addCleanup(node);
      addCleanup(node, "undo");
    }
    addEdges(level, tasks, new Map(triggers.map(({ name, id }) => [name, id])));
  }

  function addEdges(level: Level, tasks: Map<string, string>, triggers: Map<string, string>): void {
    const section = level.edges && valueAt(flow, level.edges);
    const order = [...tasks.values()];
    const own: FlowEdge[] = [];
    for (const [at, to] of section === undefined ? order.slice(1).entries() : [])
      own.push({ from: order[at] ?? "", to, on: level.edges ? "succeeded" : "completed", level });
    for (const [item, value] of itemsOf(section).entries()) {
      const [names, status] = [namesOn(value), valueAt(value, ["on"])];
      const on = status === "failed" || status === "completed" ? status : "succeeded";
      const when = detailFrom(textOf(valueAt(value, ["if"])));
      for (const [hop, name] of names.entries()) {
        const [from, to] = [tasks.get(name) ?? triggers.get(name), tasks.get(names[hop + 1] ?? "")];
        if (from && to) own.push({ from, to, on, when, level, written: { item, hop } });
      }
    }
    // A trigger that sends a signal starts nothing.
    const starts = [...triggers].flatMap(([name, id]) => (valueAt(flow, ["triggers", name, "signal"]) ? [] : id));
    const [first] = order;
    if (first && !own.some(({ from }) => starts.includes(from)))
      for (const from of starts) own.push({ from, to: first, on: "succeeded", level });
    for (const edge of own) edges.push(edge);
  }

  const triggers = valueAt(flow, ["triggers"]) ?? new Map([["manual", new Map([["manual", null]])]]);
  for (const [name, trigger] of entriesOf(triggers)) {
    const about = described(trigger, TRIGGER_KINDS);
    nodes.push({ ...about, id: triggerNodeId(name), name, role: "trigger", path: ["triggers", name], level: TOP });
  }
  addLevel(TOP, undefined, [...nodes]);
  addCleanup(undefined);
  return { nodes, edges };
}

/** The tasks and triggers that edges of a level can name. */
export function nodesOn({ nodes }: Outline, { prefix }: Level): FlowNode[] {
  return nodes.filter(({ level, kind }) => level.prefix === prefix && !isFrame(kind));
}
