import { isFrame } from "../../../../src/catalog/diagram.ts";
import { EditRefused } from "../yaml/splice.ts";
import { entriesOf, itemsOf, type Path, startsWith, textOf, type Value, valueAt } from "../yaml/value.ts";
import { ITEM, type Route, type Syntax } from "./mentions.ts";
import { cleanupOf, type FlowNode, type Level, nodesOn, type Outline, TOP } from "./outline.ts";

/** Aliases can multiply a short text without end. */
const MAX_VALUES = 500_000;

export type Flow = Outline & { value: Value };

/** A text in a flow. Without `syntax`, no JavaScript is read from it. */
export interface Text {
  path: Path;
  text: string;
  syntax: Syntax | undefined;
}

function levelsOf({ nodes }: Outline): Level[] {
  return [TOP, ...nodes.flatMap(({ inside }) => inside ?? [])];
}

/** The paths of all items of `edges`. */
export function edgePaths(flow: Flow): Path[] {
  return levelsOf(flow).flatMap(({ edges }) =>
    edges ? itemsOf(valueAt(flow.value, edges)).map((_, at) => [...edges, at]) : [],
  );
}

/** Every text, at each place where an alias puts it. */
export function textsOf(flow: Flow): Text[] {
  const special = new Map<string, Syntax | undefined>();
  const mark = (syntax: Syntax | undefined, ...path: Path): unknown => special.set(JSON.stringify(path), syntax);
  for (const key of ["name", "description", "files", "inputs", "calendars"]) mark(undefined, key);
  for (const path of edgePaths(flow)) for (const key of ["if", "set"]) mark("expression", ...path, key);
  for (const { path } of flow.nodes.filter(({ kind }) => !isFrame(kind))) {
    mark(undefined, ...path, "description");
    mark("body", ...path, "script");
    mark("expression", ...path, "retry", "if");
    mark("expression", ...path, "if");
    const match = [...path, "workflow", "match"];
    if (!textOf(valueAt(flow.value, match))?.includes("${{")) mark("expression", ...match);
  }
  const texts: Text[] = [];
  let count = 0;
  function visit(value: Value, path: Path, around: Syntax | undefined): void {
    if (++count > MAX_VALUES) throw new EditRefused("This flow is too large to be searched for a name.");
    const key = JSON.stringify(path);
    const syntax = special.has(key) ? special.get(key) : around;
    if (typeof value === "string") texts.push({ path, text: value, syntax });
    for (const [step, inner] of [...entriesOf(value), ...itemsOf(value).entries()])
      visit(inner, [...path, step], syntax);
  }
  visit(flow.value, [], "template");
  return texts;
}

export function isInside(path: Path, { tasks, edges }: Level): boolean {
  return startsWith(path, tasks) || (edges !== undefined && startsWith(path, edges));
}

/** The tasks that an expression at a path can see, the nearest first. A group's `finally` and `undo` see those inside it. */
export function tasksSeenFrom(flow: Flow, path: Path): FlowNode[] {
  const around = flow.nodes.flatMap((node) => {
    if (!node.inside || isFrame(node.kind)) return node.inside && isInside(path, node.inside) ? node.inside : [];
    const beside = node.kind === "group" ? [cleanupOf(node), cleanupOf(node, "undo")] : [];
    return [node.inside, ...beside].some((level) => isInside(path, level)) ? node.inside : [];
  });
  // Containers come before what they hold, and before their `finally`.
  return [TOP, ...around]
    .toReversed()
    .flatMap((level) => nodesOn(flow, level).filter(({ role }) => role !== "trigger"));
}

export function splitOf({ value }: Flow, { path }: FlowNode): Path {
  return valueAt(value, [...path, "join"]) instanceof Map ? [...path, "join", "split"] : [...path, "join"];
}

/** The tasks that can be the last of a split's branch, since any may fail. */
function branchEnds(flow: Flow, split: FlowNode): FlowNode[] {
  const peers = nodesOn(flow, split.level);
  const joinOf = ({ name }: FlowNode): FlowNode[] =>
    peers.filter((peer) => peer.kind === "join" && textOf(valueAt(flow.value, splitOf(flow, peer))) === name);
  const after = ({ id }: FlowNode): FlowNode[] =>
    flow.edges.filter(({ from }) => from === id).flatMap(({ to }) => peers.filter((peer) => peer.id === to));
  const own = joinOf(split);
  const reached = new Set(after(split));
  for (const node of reached) {
    const onward = own.includes(node) || node === split ? [] : node.kind === "split" ? joinOf(node) : after(node);
    for (const next of onward) reached.add(next);
  }
  return [...reached].filter((node) => node !== split && !own.includes(node));
}

/**
 * Gives the routes within a task's output, from those that `own` knows of. A split's and a join's output has each
 * branch's under the name of its last task, and a container's is that of its last task.
 */
export function outputRoutes(
  flow: Flow,
  own: (node: FlowNode) => Route[],
  named?: FlowNode,
): (node: FlowNode) => Route[] {
  const known = new Map<FlowNode, Route[]>();
  const below = (step: Route["steps"][number], routes: Route[]): Route[] =>
    routes.map((route) => ({ ...route, steps: [step, ...route.steps] }));

  function find(node: FlowNode): Route[] {
    if (node.kind === "split")
      return branchEnds(flow, node).flatMap((end) =>
        below(end.name, [...(end === named ? [{ steps: [] }] : []), ...of(end)]),
      );
    if (node.kind === "join") {
      const name = textOf(valueAt(flow.value, splitOf(flow, node)));
      return nodesOn(flow, node.level).flatMap((peer) => (peer.kind === "split" && peer.name === name ? of(peer) : []));
    }
    if (!node.inside) return own(node);
    const goesOn = ({ id, kind }: FlowNode): boolean =>
      flow.edges.some(
        ({ from, on, when }) => from === id && (kind === "split" || (!when && /^(succeeded|completed)$/.test(on))),
      );
    const lasts = nodesOn(flow, node.inside).filter((inner) => !goesOn(inner));
    const routes = lasts.flatMap(of).map((route) => ({ ...route, isUnsure: route.isUnsure || lasts.length > 1 }));
    return node.kind === "each" ? below(ITEM, routes) : routes;
  }

  function of(node: FlowNode): Route[] {
    // The empty list is what a cycle finds.
    if (!known.has(node)) known.set(node, []).set(node, find(node));
    return known.get(node) ?? [];
  }
  return of;
}
