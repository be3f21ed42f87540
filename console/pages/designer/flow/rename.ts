import { triggerNodeId } from "../../../../src/runtime/diagram.ts";
import { EditRefused, renameKey } from "../yaml/splice.ts";
import { readTree, scalarsIn } from "../yaml/tree.ts";
import { type Path, startsWith } from "../yaml/value.ts";
import { nodeWith, readFlow } from "./edge-edits.ts";
import { writeOutTrigger } from "./node-edits.ts";
import { type FlowNode, type Level, nodesOn } from "./outline.ts";
import { NAME } from "./schema.ts";

const TEMPLATE = /\$\{\{[\s\S]*?\}\}/g;

/** Where expressions can see a level's tasks. A container's `finally` sees the tasks inside it. */
function reachOf({ tasks, edges }: Level): Path {
  return edges ? tasks.slice(0, -2) : tasks;
}

/** Whether the value at a path is JavaScript with no braces around it. */
function isBareCode(path: Path, nodes: FlowNode[]): boolean {
  const edges = path.findLastIndex((step, at) => step === "edges" && typeof path[at + 1] === "number");
  if (edges >= 0) return path[edges + 2] === "if" || path[edges + 2] === "set";
  return (
    path.at(-1) === "script" &&
    nodes.some((node) => node.path.length === path.length - 1 && startsWith(path, node.path))
  );
}

/** Also renames it in edges, in joins and in the expressions that can see it. Gives the text and the new id. */
export function renameNode(written: string, id: string, name: string): [string, string] {
  const isTrigger = nodeWith(readFlow(written), id).role === "trigger";
  const text = isTrigger ? writeOutTrigger(written) : written;
  const flow = readFlow(text);
  const node = nodeWith(flow, id);
  if (name === node.name) return [written, id];
  if (!NAME.test(name)) throw new EditRefused("A name has letters, digits and _, and does not begin with a digit.");
  const peers = nodesOn(flow, node.level);
  if (peers.some((peer) => peer.name === name)) throw new EditRefused(`The name "${name}" is taken.`);

  const old = node.name.replace(/[^\w\u00aa-\uffff]/g, "\\$&");
  const word = "[\\w$\\u00aa-\\uffff]";
  const asName = new RegExp(`(?<!${word})${old}(?!${word})`, "g");
  const asTask = new RegExp(`(?<=(?<!${word}|[^.]\\.)tasks(?:\\??\\.|\\[\\\\?["']+))${old}(?!${word})`, "g");
  const reach = reachOf(node.level);
  const hidden = flow.nodes
    .filter((other) => other.name === node.name && other.level.tasks.length > node.level.tasks.length)
    .map(({ level }) => reachOf(level));
  const joins = peers.filter(({ kind }) => kind === "join").map(({ path }) => [...path, "join"]);

  function renamed(source: string, path: Path): string {
    const { edges } = node.level;
    const isEnd =
      edges && startsWith(path, edges) && [undefined, "from", "to"].includes(path[edges.length + 1] as string);
    if (isEnd || joins.some((join) => startsWith(path, join) && path.at(-1) !== "need"))
      return source.replace(asName, () => name);
    if (isTrigger || !startsWith(path, reach) || hidden.some((inner) => startsWith(path, inner))) return source;
    const inCode = (code: string): string => code.replace(asTask, () => name);
    return isBareCode(path, flow.nodes) ? inCode(source) : source.replace(TEMPLATE, inCode);
  }

  let [edited, at] = ["", 0];
  for (const { path, from, to } of scalarsIn(readTree(text).root, [])) {
    const source = text.slice(from, to);
    edited += text.slice(at, from) + (source.includes(node.name) ? renamed(source, path) : source);
    at = to;
  }
  return [
    renameKey(edited + text.slice(at), node.path, name),
    isTrigger ? triggerNodeId(name) : node.level.prefix + name,
  ];
}
