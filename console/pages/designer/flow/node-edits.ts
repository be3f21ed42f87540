import { isFrame, triggerNodeId } from "../../../../src/catalog/diagram.ts";
import { EditRefused, removeIn, setIn } from "../yaml/splice.ts";
import { readTree } from "../yaml/tree.ts";
import { entriesOf, itemsOf, type Value, valueAt } from "../yaml/value.ts";
import { connect, idOf, nodeWith, readFlow, replaceItem, retarget, writeOutFrom, writeOutOrder } from "./edge-edits.ts";
import { type FlowEdge, type FlowNode, type Level, namesOn, nodesOn, type Outline, TOP } from "./outline.ts";

/** What a new task or trigger begins with, for its author to change. */
const STARTERS: Record<string, string> = {
  run: "echo hello",
  delay: "30s",
  http: "http://localhost:8080/health",
  worker: "my_queue",
  call: "other_flow",
  script: "return {};",
  fail: "Something went wrong",
  approval: "Go ahead?",
  signal: "ready",
  llm: "{ url: 'http://localhost:11434/v1', model: llama3.2, prompt: Say hello }",
  sql: "{ url: 'sqlite:data.db', query: SELECT 1 }",
  mail: "{ to: ops@example.com, subject: Done, text: The run is done. }",
  publish: "{ url: 'kafka://localhost:9092', topic: results, body: { done: true } }",
  copy: "{ from: report.csv, to: archive/ }",
  mcp: "{ url: 'http://localhost:3000/mcp', tool: search, arguments: { query: hello } }",
  each: "{ in: [1, 2, 3], tasks: { step: { run: echo hello } } }",
  group: "{ tasks: { step: { run: echo hello } } }",
  schedule: "0 6 * * *",
  webhook: "{ secret: HOOK_SECRET }",
  alert: "{ secret: ALERTMANAGER_TOKEN, hold: 5m }",
  message: "{ url: 'kafka://localhost:9092', topic: orders }",
  file: "/srv/inbox/*.csv",
  email: `{ url: "\${{ secrets.MAILBOX_URL }}" }`,
};

export interface Placement {
  level: Level;
  /** The node that leads to it, and on what outcome. */
  after?: { id: string; on: "succeeded" | "failed" };
  /** Nothing leads to it, even where tasks have so far run in written order. */
  isLoose?: boolean;
}

function starter(kind: string, setting: Value = readTree(STARTERS[kind] ?? "{}").value): Value {
  return new Map([[kind, setting]]);
}

/** Unique in the whole flow, so that it hides no task around it from expressions. */
function freeName({ nodes }: Outline, stem: string): string {
  const taken = new Set(nodes.map(({ name }) => name));
  let count = 1;
  while (taken.has(`${stem}_${count}`)) count++;
  return `${stem}_${count}`;
}

function isPlain({ on, when }: FlowEdge): boolean {
  return on === "succeeded" && when === undefined;
}

/** Gives the text and the new task's id. After a task that already leads on, it goes in between. */
export function addTask(text: string, verb: string, { level, after, isLoose }: Placement): [string, string] {
  const flow = readFlow(text);
  const [name, peers] = [freeName(flow, verb), nodesOn(flow, level)];
  const [id, path] = [level.prefix + name, [...level.tasks, name]];
  const split = peers.findLast(({ kind }) => kind === "split")?.name ?? "split";
  const task = starter(verb, verb === "join" ? split : undefined);
  const source = after && nodeWith(flow, after.id);
  const tasks = peers.filter(({ role }) => role !== "trigger");
  const isInOrder = !level.edges || valueAt(flow.value, level.edges) === undefined;
  if (
    !level.edges ||
    tasks.length === 0 ||
    (isInOrder && !isLoose && after?.on !== "failed" && source?.kind !== "split")
  ) {
    const added = setIn(text, path, task, source && tasks.indexOf(source) + 1);
    return [verb === "split" && level.edges ? writeOutOrder(added, level) : added, id];
  }
  let edited = setIn(writeOutOrder(text, level), path, task);
  if (!after) return [edited, id];
  const onward = flow.edges.find((edge) => edge.from === after.id && isPlain(edge));
  if (!onward || after.on === "failed" || source?.kind === "split")
    return [connect(edited, after.id, id, after.on)[0], id];
  [edited] = retarget(edited, idOf(flow, onward), name);
  return [connect(edited, id, onward.to)[0], id];
}

/** Once a flow has `triggers`, it loses the implied one, so that is first written out. */
export function writeOutTrigger(text: string): string {
  const flow = readFlow(text);
  if (valueAt(flow.value, ["triggers"]) !== undefined) return text;
  const name = valueAt(flow.value, ["tasks", "manual"]) === undefined ? "manual" : freeName(flow, "by_hand");
  const tasksAt = entriesOf(flow.value).findIndex(([key]) => key === "tasks");
  return setIn(text, ["triggers"], new Map([[name, starter("manual")]]), tasksAt < 0 ? undefined : tasksAt);
}

export function addTrigger(text: string, kind: string): [string, string] {
  const ready = writeOutTrigger(text);
  const name = freeName(readFlow(ready), kind);
  const [added, id] = [setIn(ready, ["triggers", name], starter(kind)), triggerNodeId(name)];
  const flow = readFlow(added);
  const first = nodesOn(flow, TOP).find(({ role }) => role !== "trigger");
  return [first && !flow.edges.some(({ from }) => from === id) ? connect(added, id, first.id)[0] : added, id];
}

/** Where a task only led on to one other, what led to it now leads there. */
export function removeNode(text: string, id: string): string {
  const flow = readFlow(text);
  const node = nodeWith(flow, id);
  const peers = nodesOn(flow, node.level);
  if (node.role === "trigger" && peers.filter(({ role }) => role === "trigger").length === 1) {
    if (valueAt(flow.value, node.path) === undefined)
      throw new EditRefused('A flow with no triggers has this one, "manual". Add another first.');
    return removeIn(withoutEdgesOf(text, node, undefined), ["triggers"]);
  }
  if (isFrame(node.kind)) return removeIn(text, node.path);
  if (!node.level.edges && peers.length === 1) return removeIn(text, node.level.tasks);
  const onward = flow.edges.filter(({ from, on }) => from === id && (on === "succeeded" || on === "completed"));
  const [only] = onward;
  const heir =
    only && onward.length === 1 && isPlain(only) && only.to !== id ? nodeWith(flow, only.to).name : undefined;
  // Triggers with no edge lead to the first task, and the one written second may not be the heir.
  const start = flow.edges.find(({ to, written }) => to === id && !written && only?.written);
  const second = peers.find((peer) => peer.role !== "trigger" && peer !== node);
  const ready = start && heir && heir !== second?.name ? writeOutFrom(text, start.from) : text;
  return removeIn(withoutEdgesOf(ready, node, heir), node.path);
}

function withoutEdgesOf(text: string, { name, level }: FlowNode, heir: string | undefined): string {
  const path = level.edges;
  if (!path) return text;
  return itemsOf(valueAt(readFlow(text).value, path)).reduceRight<string>((edited, value, item) => {
    const names = namesOn(value);
    if (!names.includes(name)) return edited;
    if (value instanceof Map)
      return heir && names[0] !== name ? setIn(edited, [...path, item, "to"], heir) : removeIn(edited, [...path, item]);
    const chains: string[][] = [[]];
    for (const [at, each] of names.entries()) {
      if (each !== name) chains.at(-1)?.push(each);
      else if (!heir) chains.push([]);
      else if (at === names.length - 1) chains.at(-1)?.push(heir);
    }
    return replaceItem(edited, path, item, chains);
  }, text);
}
