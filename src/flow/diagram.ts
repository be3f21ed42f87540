import { type Diagram, detailFrom, type Frame, triggerNodeId } from "../catalog/diagram.ts";
import { kindOf } from "../triggers/table.ts";
import type { Flow } from "./compile/load.ts";
import type { Body, Link, Task } from "./model.ts";
import type { Field } from "./read/field.ts";
import { fullNames } from "./task-names.ts";

/** Of a verb's map, the keys that say most about it. */
const MAIN_KEYS = ["url", "queue", "flow", "prompt", "query", "subject", "in", "until", "split", "path", "from"];

function mainText(setting: Field | undefined): string | undefined {
  if (setting?.form === "list") return setting.items.map(({ text }) => text).join(" ");
  if (setting?.form !== "map") return setting?.text;
  const main = MAIN_KEYS.map((key) => setting.get(key)).find(Boolean);
  return main
    ? mainText(main)
    : [...setting.entries.keys()].filter((key) => key !== "tasks" && key !== "edges").join(", ");
}

export function flowDiagram({ graph, triggers }: Flow): Diagram {
  const names = fullNames(graph);
  const idOf = (task: Task): string => names.get(task) ?? "";
  const diagram: Diagram = { nodes: [], edges: [] };

  function addLinks(from: string, links: Link[]): void {
    for (const { to, on, field } of links)
      diagram.edges.push({ from, to: idOf(to), on, when: detailFrom(field?.get("if")?.text) });
  }

  function addFrame(kind: Frame, cleanup: Body | undefined, owner?: string, parent?: string): void {
    if (!cleanup) return;
    const id = owner === undefined ? `${kind}.` : `${owner}.${kind}.`;
    diagram.nodes.push({ id, name: kind, role: "container", kind, parent });
    if (owner !== undefined) diagram.edges.push({ from: owner, to: id, on: kind });
    addTasks(cleanup.tasks, id);
    const ids = Array.from(cleanup.tasks.values(), idOf);
    for (const [at, to] of ids.slice(1).entries()) diagram.edges.push({ from: ids[at] ?? "", to, on: "completed" });
  }

  function addTasks(tasks: Body["tasks"], parent: string | undefined): void {
    for (const [name, task] of tasks) {
      const { verb = "", body, field } = task;
      const [id, detail] = [idOf(task), detailFrom(field.get("description")?.text ?? mainText(field.get(verb)))];
      diagram.nodes.push({ id, name, role: body ? "container" : "task", kind: verb, detail, parent });
      if (body) addTasks(body.tasks, id);
      addLinks(id, task.links);
      addFrame("finally", task.cleanup, id, parent);
      addFrame("undo", task.undo, id, parent);
    }
  }

  for (const [name, trigger] of Object.entries(triggers)) {
    const detail = detailFrom(kindOf(trigger)?.label?.(trigger));
    diagram.nodes.push({ id: triggerNodeId(name), name, role: "trigger", kind: trigger.kind, detail });
    addLinks(triggerNodeId(name), graph.firstLinks.get(name) ?? []);
  }
  addTasks(graph.tasks, undefined);
  addFrame("finally", graph.cleanup);
  return diagram;
}
