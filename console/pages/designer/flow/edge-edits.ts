import { isFrame } from "../../../../src/catalog/diagram.ts";
import { EditRefused, editableTree, insertIn, moveUp, removeIn, setIn } from "../yaml/splice.ts";
import { entriesOf, itemsOf, type Path, type Value, valueAt } from "../yaml/value.ts";
import { type FlowEdge, type FlowNode, type Level, namesOn, nodesOn, type Outline, outlineOf } from "./outline.ts";

/** Names an edge in a way that outlasts edits to the others. `nth` counts those with the same ends. */
export type EdgeId = { from: string; to: string; nth: number };

export function readFlow(text: string): Outline & { value: Value } {
  const { value } = editableTree(text);
  return { ...outlineOf(value), value };
}

export function nodeWith({ nodes }: Outline, id: string): FlowNode {
  const node = nodes.find((each) => each.id === id);
  if (!node) throw new EditRefused("That task is no longer in the text.");
  return node;
}

function between({ edges }: Outline, { from, to }: Pick<EdgeId, "from" | "to">): FlowEdge[] {
  return edges.filter((edge) => edge.from === from && edge.to === to);
}

export function edgeWith(outline: Outline, id: EdgeId): FlowEdge | undefined {
  return between(outline, id)[id.nth];
}

export function idOf(outline: Outline, edge: FlowEdge): EdgeId {
  return { from: edge.from, to: edge.to, nth: between(outline, edge).indexOf(edge) };
}

function edgesPath({ edges }: Level): Path {
  if (!edges) throw new EditRefused('The tasks of a "finally" or an "undo" run in written order, and have no edges.');
  return edges;
}

/** Once a level has `edges`, its written order means nothing, so that order is first said in edges. */
export function writeOutOrder(text: string, level: Level): string {
  const [{ value }, path] = [readFlow(text), edgesPath(level)];
  if (valueAt(value, path) !== undefined) return text;
  const names = entriesOf(valueAt(value, level.tasks)).map(([name]) => name);
  const tasksAt = entriesOf(valueAt(value, path.slice(0, -1))).findIndex(([key]) => key === "tasks");
  return setIn(text, path, names.length > 1 ? [names.join(" -> ")] : [], tasksAt + 1);
}

/** Writes out what is implied that an edge from this node would end: for a trigger, where all triggers lead. */
export function writeOutFrom(text: string, id: string): string {
  const flow = readFlow(text);
  const { role, level } = nodeWith(flow, id);
  const implied = flow.edges.filter(({ from, written }) => !written && nodeWith(flow, from).role === "trigger");
  return (role === "trigger" ? implied : []).reduce(
    (edited, { from, to }, at) => insertIn(edited, edgesPath(level), at, `${nodeWith(flow, from).name} -> ${to}`),
    writeOutOrder(text, level),
  );
}

export function connect(text: string, from: string, to: string, on: FlowEdge["on"] = "succeeded"): [string, EdgeId] {
  const flow = readFlow(text);
  const [source, target] = [nodeWith(flow, from), nodeWith(flow, to)];
  if (target.role === "trigger") throw new EditRefused("An edge can only lead to a task.");
  const peers = nodesOn(flow, source.level);
  if (!peers.includes(source) || !peers.includes(target))
    throw new EditRefused("An edge cannot cross the border of a container. Connect the container itself.");
  const [ready, path] = [writeOutFrom(text, from), edgesPath(source.level)];
  const long = new Map(Object.entries({ from: source.name, on, to: target.name }));
  const count = itemsOf(valueAt(readFlow(ready).value, path)).length;
  const edited = insertIn(ready, path, count, on === "succeeded" ? `${source.name} -> ${target.name}` : long);
  return [edited, { from, to, nth: between(flow, { from, to }).length }];
}

/** Puts chains in the place of one item. The first takes its line, and so keeps its comment. */
export function replaceItem(text: string, path: Path, item: number, chains: string[][]): string {
  const [first, ...rest] = chains.filter(({ length }) => length > 1).map((names) => names.join(" -> "));
  if (first === undefined) return removeIn(text, [...path, item]);
  return rest.reduce(
    (edited, chain, at) => insertIn(edited, path, item + at + 1, chain),
    setIn(text, [...path, item], first),
  );
}

/** Gives an edge an item of its own. */
function isolate(text: string, id: EdgeId): { text: string; path: Path; item: number; value: Value | undefined } {
  const ready = edgeWith(readFlow(text), id)?.written ? text : writeOutFrom(text, id.from);
  const flow = readFlow(ready);
  const edge = edgeWith(flow, id);
  if (!edge?.written) throw new EditRefused("That edge is not in the text.");
  const [path, { item, hop }] = [edgesPath(edge.level), edge.written];
  const value = valueAt(flow.value, [...path, item]);
  const names = namesOn(value);
  if (names.length === 2) return { text: ready, path, item, value };
  const ends = names.slice(hop, hop + 2);
  const split = replaceItem(ready, path, item, [names.slice(0, hop + 1), ends, names.slice(hop + 1)]);
  return { text: split, path, item: item + Math.min(hop, 1), value: ends.join(" -> ") };
}

export function removeEdge(text: string, id: EdgeId): string {
  const alone = isolate(text, id);
  const edited = removeIn(alone.text, [...alone.path, alone.item]);
  const flow = readFlow(edited);
  if (between(flow, id).some(({ written }) => !written))
    throw new EditRefused("When no trigger has an edge, all lead to the first task. Draw another edge first.");
  return edited;
}

/** Has `edit` change the edge's long form, at the path that it is given. */
export function editEdge(text: string, id: EdgeId, edit: (text: string, path: Path) => string): string {
  const alone = isolate(text, id);
  const path = [...alone.path, alone.item];
  const [from = "", to = ""] = namesOn(alone.value);
  return edit(
    alone.value instanceof Map ? alone.text : setIn(alone.text, path, new Map(Object.entries({ from, to }))),
    path,
  );
}

export function retarget(text: string, id: EdgeId, name: string): [string, EdgeId] {
  const { text: ready, path, item, value } = isolate(text, id);
  const edited =
    value instanceof Map
      ? setIn(ready, [...path, item, "to"], name)
      : replaceItem(ready, path, item, [namesOn(value).with(1, name)]);
  return [edited, idAt(edited, id.from, item)];
}

function idAt(text: string, from: string, item: number): EdgeId {
  const flow = readFlow(text);
  const edge = flow.edges.find((each) => each.from === from && each.written?.item === item);
  if (!edge) throw new EditRefused("That edge is not in the text.");
  return idOf(flow, edge);
}

/** The edges that leave the same node and are tried first. */
export function triedBefore({ edges }: Outline, edge: FlowEdge): FlowEdge[] {
  return edges.slice(0, edges.indexOf(edge)).filter(({ from, on }) => from === edge.from && !isFrame(on));
}

/** Moves an edge ahead of the first earlier one that `isPassed` picks. */
export function tryEarlier(
  text: string,
  id: EdgeId,
  isPassed: (other: FlowEdge, edge: FlowEdge, isNearest: boolean) => boolean,
): [string, EdgeId] {
  const alone = isolate(text, id);
  const flow = readFlow(alone.text);
  const edge = edgeWith(flow, id);
  const passed = edge && triedBefore(flow, edge).find((other, at, all) => isPassed(other, edge, at === all.length - 1));
  if (!passed?.written) return [text, id];
  const edited = moveUp(alone.text, alone.path, alone.item, passed.written.item);
  return [edited, idAt(edited, id.from, passed.written.item)];
}

/** An edge with a condition would never be taken behind one that has none. */
export function shadows(other: FlowEdge, edge: FlowEdge): boolean {
  return edge.when !== undefined && other.when === undefined && (other.on === edge.on || other.on === "completed");
}
