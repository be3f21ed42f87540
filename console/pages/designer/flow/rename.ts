import { triggerNodeId } from "../../../../src/catalog/diagram.ts";
import { spanAt } from "../places.ts";
import { type Rewrite, rewrite, rewritten } from "../yaml/rewrite.ts";
import { EditRefused, renameKey, setIn } from "../yaml/splice.ts";
import { readTree } from "../yaml/tree.ts";
import { entriesOf, itemsOf, type Path, startsWith, textOf, valueAt } from "../yaml/value.ts";
import { edgePaths, type Flow, isInside, outputRoutes, splitOf, type Text, tasksSeenFrom, textsOf } from "./code.ts";
import { nodeWith, readFlow } from "./edge-edits.ts";
import { findMentions, type Route, referencesIn, VALUE } from "./mentions.ts";
import { writeOutTrigger } from "./node-edits.ts";
import { type FlowNode, nodesOn } from "./outline.ts";
import { NAME } from "./schema.ts";

export const DEFAULT_ITEM = "item";

/** What a rename could not see to. */
export interface Leftovers {
  old: string;
  /** The lines that may still depend on the old name. */
  lines: { line: number; code: string }[];
  /** Whether those who start or follow the flow may use the name. */
  isPublic: boolean;
}

export type Tell = (leftovers: Leftovers) => void;

/** All the ways in which a flow can refer to one name. */
interface Plan {
  old: string;
  name: string;
  /** How expressions at a path reach it. */
  routesAt(path: Path): Route[];
  /** Texts that are the name, or a chain of names. */
  names?: Path[];
  /** The maps that may have it as a key. */
  maps?: Path[];
  /** Whether the new name would give a text another meaning. */
  clashes?(before: Text, after: string): boolean;
  isPublic?: boolean;
}

function chainEdits(text: string, { old, name }: Plan): Rewrite["edits"] {
  let at = 0;
  return text.split("->").flatMap((part) => {
    const edit = part.trim() === old ? { at: at + part.indexOf(old), insert: name } : [];
    at += part.length + "->".length;
    return edit;
  });
}

function carryOut(text: string, flow: Flow, plan: Plan, tell?: Tell): string {
  const { old, name, isPublic = false } = plan;
  if (!NAME.test(name)) throw new EditRefused("A name has letters, digits and _, and does not begin with a digit.");
  const names = new Set(plan.names?.map((path) => JSON.stringify(path)));
  const [rewrites, unclear]: [Rewrite[], Text[]] = [[], []];
  for (const each of textsOf(flow)) {
    const { path, syntax } = each;
    const change: Rewrite = { ...each, edits: names.has(JSON.stringify(path)) ? chainEdits(each.text, plan) : [] };
    if (each.text.includes(old)) rewrites.push(change);
    if (!syntax || (syntax === "template" && !each.text.includes("${{"))) continue;
    const { mentions, isUnclear } = findMentions(each.text, syntax, plan.routesAt(path), old);
    const inserts = { key: `${name}: ${old}`, value: `${old}: ${name}`, whole: name };
    change.edits.push(...mentions.map(({ at, half }) => ({ at, insert: inserts[half ?? "whole"] })));
    if (isUnclear) unclear.push(each);
    if (plan.clashes?.(each, rewritten(change, old)))
      throw new EditRefused(`"${name}" already means something else in: ${gist(each.text, old)}`);
  }
  const edited = (plan.maps ?? []).reduce(
    // A map that two places share is renamed for both at once.
    (whole, map) =>
      valueAt(readTree(whole).value, [...map, old]) === undefined ? whole : renameKey(whole, [...map, old], name),
    rewrite(text, old, rewrites),
  );
  const tree = readTree(edited);
  const lines = unclear.map(({ path, text: code }) => {
    const now = path.map((step, at) =>
      step === old && plan.maps?.some((map) => isSame(map, path.slice(0, at))) ? name : step,
    );
    const span = now.map((_, at) => spanAt(tree, now.slice(0, at + 1))).findLast(Boolean);
    return {
      line: edited.slice(0, span?.from ?? 0).split("\n").length,
      code: gist(textOf(valueAt(tree.value, now)) || code, old),
    };
  });
  tell?.({ old, lines, isPublic });
  return edited;
}

function isSame(a: Path, b: Path): boolean {
  return a.length === b.length && startsWith(a, b);
}

function gist(code: string, word: string): string {
  const lines = code.trim().split("\n");
  return (lines.find((line) => line.includes(word)) ?? lines[0] ?? "").trim().slice(0, 120);
}

function endsOn(flow: Flow, { level }: FlowNode): Path[] {
  const own = edgePaths(flow).filter((path) => level.edges && startsWith(path, level.edges));
  return own.flatMap((path) => [path, [...path, "from"], [...path, "to"]]);
}

/** The routes through `tasks`, to a task's own name and into outputs. */
function throughTasks(flow: Flow, own: (node: FlowNode) => Route[], named?: FlowNode): Plan["routesAt"] {
  const routesIn = outputRoutes(flow, own, named);
  return (path) => {
    const nearest = new Map(
      tasksSeenFrom(flow, path)
        .toReversed()
        .map((node) => [node.name, node]),
    );
    return [...nearest.values()].flatMap((node): Route[] => [
      ...(node === named ? [{ steps: ["tasks", node.name] }] : []),
      ...routesIn(node).map((route) => ({ ...route, steps: ["tasks", node.name, "output", ...route.steps] })),
    ]);
  };
}

function taskPlan(flow: Flow, node: FlowNode, name: string): Plan {
  const joins = nodesOn(flow, node.level).filter(({ kind }) => kind === "join");
  return {
    old: node.name,
    name,
    routesAt: throughTasks(flow, () => [], node),
    names: [...endsOn(flow, node), ...joins.map((join) => splitOf(flow, join))],
    clashes({ path, text, syntax }) {
      const seen = tasksSeenFrom(flow, path);
      const [, hidden] = seen.filter((other) => other === node || other.name === name);
      if (!hidden || !syntax || !seen.includes(node) || seen.find((other) => other.name === hidden.name) !== hidden)
        return false;
      return findMentions(text, syntax, [{ steps: ["tasks", hidden.name] }], hidden.name).mentions.length > 0;
    },
  };
}

function triggerPlan(flow: Flow, node: FlowNode, name: string): Plan {
  const routes: Route[] = [{ steps: ["trigger", "name", VALUE] }];
  return { old: node.name, name, routesAt: () => routes, names: endsOn(flow, node), isPublic: true };
}

/** Renames a task or trigger, and all that refers to it. Gives the text and the new id. */
export function renameNode(written: string, id: string, name: string, tell?: Tell): [string, string] {
  const isTrigger = nodeWith(readFlow(written), id).role === "trigger";
  const text = isTrigger ? writeOutTrigger(written) : written;
  const flow = readFlow(text);
  const node = nodeWith(flow, id);
  if (name === node.name) return [written, id];
  if (nodesOn(flow, node.level).some((peer) => peer.name === name))
    throw new EditRefused(`The name "${name}" is taken.`);
  const plan = { ...(isTrigger ? triggerPlan : taskPlan)(flow, node, name), maps: [node.path.slice(0, -1)] };
  return [carryOut(text, flow, plan, tell), isTrigger ? triggerNodeId(name) : node.level.prefix + name];
}

/** Changes what an `each` calls its item. */
export function renameItem(text: string, id: string, name: string, tell?: Tell): string {
  const flow = readFlow(text);
  const node = nodeWith(flow, id);
  const itemOf = ({ path }: FlowNode): string => textOf(valueAt(flow.value, [...path, "each", "as"])) || DEFAULT_ITEM;
  const old = itemOf(node);
  const around = (path: Path): FlowNode[] =>
    flow.nodes.filter(({ kind, inside }) => kind === "each" && inside && isInside(path, inside));
  const ownerAt = (path: Path, item: string): FlowNode | undefined =>
    around(path).findLast((each) => itemOf(each) === item);
  const plan: Plan = {
    old,
    name,
    routesAt: (path) => (ownerAt(path, old) === node ? [{ steps: [old] }] : []),
    clashes({ path, text: before, syntax }, after) {
      if (!syntax || !around(path).includes(node)) return false;
      const count = (code: string, word: string): number =>
        referencesIn(code, syntax).filter(({ path: [root] }) => root === word).length;
      if (ownerAt(path, name)?.id.startsWith(`${id}.`)) return after !== before;
      return count(before, name) > 0 || (after !== before && count(after, name) !== count(before, old));
    },
  };
  return setIn(carryOut(text, flow, plan, tell), [...node.path, "each", "as"], name);
}

/** What else names an entry of one of the flow's maps, if anything can. */
function entryPlan(flow: Flow, map: Path, old: string): Omit<Plan, "old" | "name"> | undefined {
  const [section] = map;
  const keysOf = (key: string): string[] => entriesOf(valueAt(flow.value, [key])).map(([each]) => each);
  const routesAt = (): Route[] => [{ steps: [String(section), old] }];
  const asker = flow.nodes.find(({ path }) => isSame([...path, "approval", "fields"], map));
  if (asker) return { routesAt: throughTasks(flow, (node) => (node === asker ? [{ steps: ["fields", old] }] : [])) };
  if (map.length > 1) return undefined;
  if (section === "inputs")
    return { routesAt, maps: keysOf("triggers").map((key) => ["triggers", key, "input"]), isPublic: true };
  if (section === "vars") {
    const setters = [...flow.nodes.filter(({ kind }) => kind === "set").map(({ path }) => path), ...edgePaths(flow)];
    return { routesAt, maps: setters.map((path) => [...path, "set"]) };
  }
  if (section !== "calendars") return undefined;
  const excepts = [
    ...keysOf("triggers").map((key) => ["triggers", key, "schedule", "except"]),
    ...keysOf("alerts").map((key) => ["alerts", key, "missing", "except"]),
  ];
  return {
    routesAt,
    names: excepts.flatMap((path) => [path, ...itemsOf(valueAt(flow.value, path)).map((_, at) => [...path, at])]),
  };
}

/** Renames a key. That of an input, variable, calendar or approval's field takes its references along. */
export function renameEntry(text: string, path: Path, name: string, tell?: Tell): string {
  const [flow, map, old] = [readFlow(text), path.slice(0, -1), String(path.at(-1))];
  const plan = entryPlan(flow, map, old);
  if (!plan) {
    const edited = renameKey(text, path, name);
    if (isSame(map, ["outputs"])) tell?.({ old, lines: [], isPublic: true });
    return edited;
  }
  // A variable need not be declared to be in use.
  const maps = [map, ...(plan.maps ?? [])];
  if (maps.some((each) => valueAt(flow.value, [...each, name]) !== undefined))
    throw new EditRefused(`The name "${name}" is taken.`);
  const holders = maps.filter((each) => valueAt(flow.value, [...each, old]) !== undefined);
  return carryOut(text, flow, { ...plan, old, name, maps: holders }, tell);
}
