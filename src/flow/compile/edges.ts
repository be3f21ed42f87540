import type { Edge, Node } from "../../engine/kind.ts";
import type { Sliced } from "../../expressions/slices.ts";
import { nearest } from "../../expressions/suggest.ts";
import { type End, type Link, type Nodes, startingTriggers, type Task } from "../model.ts";
import type { Field } from "../read/field.ts";
import type { Values } from "../values/values.ts";

const ARROW = "->";

/** The written edges, and those that the shortcuts imply. `isWhole` is false if one had to be left out. */
export function* readEdges(
  section: Field | undefined,
  nodes: Nodes,
  values: Values,
): Sliced<{ links: Link[]; isWhole: boolean }> {
  const tasks = [...nodes.tasks.values()];
  const written: (Link | undefined)[] = section
    ? []
    : tasks.slice(1).map((task, index) => implied(tasks[index] ?? task, task));
  for (const item of section?.items ?? []) {
    if (item.form === "map") written.push(longForm(item, nodes, values));
    else for (const link of chain(item, nodes, values)) written.push(link);
    yield;
  }
  const links = written.filter((link) => link !== undefined);
  const [first] = tasks;
  if (first && !links.some(({ from }) => typeof from === "string")) {
    for (const trigger of startingTriggers(nodes)) links.push(implied(trigger, first));
  }
  return { links, isWhole: !section?.isRejected && !written.includes(undefined) };
}

export function edgeOf(link: Link): Edge & { to: Node } {
  return { on: link.on, if: link.if, set: link.set, to: link.to.node };
}

function implied(from: Task | string, to: Task): Link {
  return { from, to, on: "succeeded", end: { name: to.key.text, field: to.key } };
}

function chain(field: Field, nodes: Nodes, values: Values): (Link | undefined)[] {
  if (!values.mayParse(field)) return [undefined];
  let position = 0;
  const ends = field.text.split(ARROW).map((part): End => {
    const index = position + part.length - part.trimStart().length;
    position += part.length + ARROW.length;
    return { name: part.trim(), field, index };
  });
  if (ends.length < 2 || ends.some(({ name }) => name === "")) {
    field.report("edge.syntax", 'An edge is written "a -> b", with a name on each side of every arrow.');
    return [undefined];
  }
  const found = ends.map((end, index) => (index === 0 ? findSource(end, nodes) : findTarget(end, nodes)));
  return ends.slice(1).map((end, index) => {
    const [from, to] = [found[index], found[index + 1]];
    return from !== undefined && typeof to === "object" ? { from, to, on: "succeeded", end } : undefined;
  });
}

function longForm(field: Field, nodes: Nodes, values: Values): Link | undefined {
  const [source, target, on, condition, set] = ["from", "to", "on", "if", "set"].map((key) => field.get(key));
  const parts = { if: condition && values.condition(condition), set: set && values.assignments(set, "bare") };
  const from = source && findSource({ name: source.text, field: source }, nodes);
  const end = target && { name: target.text, field: target };
  const to = end && findTarget(end, nodes);
  if (from === undefined || !end || !to) return undefined;
  const status = on?.text === "failed" || on?.text === "completed" ? on.text : "succeeded";
  return { ...parts, from, to, on: status, end, field };
}

function findSource(end: End, nodes: Nodes): Task | string | undefined {
  const isKnown = nodes.tasks.has(end.name) || nodes.triggers.has(end.name);
  const name = isKnown ? end.name : guess(end, () => [...nodes.tasks.keys(), ...nodes.triggers.keys()]);
  return name === undefined ? undefined : (nodes.tasks.get(name) ?? name);
}

function findTarget(end: End, { tasks, triggers }: Nodes): Task | undefined {
  if (tasks.has(end.name)) return tasks.get(end.name);
  if (!triggers.has(end.name)) return tasks.get(guess(end, () => [...tasks.keys()]) ?? "");
  end.field.report("edge.into_trigger", `"${end.name}" is a trigger. An edge can only lead to a task.`, end.index);
  return undefined;
}

/** Reports an unknown name. Checks go on with the likely one, so that a slip is not also told as an unreachable task. */
function guess({ name, field, index }: End, known: () => string[]): string | undefined {
  const names = field.source.maySearch() ? known() : [];
  field.reportUnknown("task", name, names, index);
  return nearest(name, names);
}
