import { CLEANUP, UNDO } from "../../engine/cleanup.ts";
import type { Level, Outline, TaskOutline, Way } from "../../engine/outline.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { stringifyJson } from "../../expressions/json.ts";
import type { Body, FlowGraph, Link, Task } from "../model.ts";
import type { Field } from "../read/field.ts";
import { fullNames } from "../task-names.ts";
import type { Values } from "../values/values.ts";

const ROLES: Record<string, TaskOutline["role"]> = {
  ...{ delay: "wait", signal: "wait", approval: "approval", copy: "maker" },
  ...{ each: "container", group: "container", split: "split", join: "join" },
};
/** These hold further tasks. */
const SECTIONS = new Set(["finally", "undo"]);
/** An attempt is asked to do the same whatever these say. */
const POLICIES = new Set([...SECTIONS, "description", "retry", "timeout", "warn_after", "max_visits"]);

/** The tasks that expressions can name, nearest level first. */
type Visible = Body["tasks"][];

/** `site` differs if commands would run in another folder, or with other files. */
export function outlineFlow(graph: FlowGraph, root: Field, references: Values["references"], site: string): Outline {
  const names = fullNames(graph);
  const byField = groupBy([...references], ({ field }) => field);

  function readsIn(field: Field | undefined, visible: Visible): string[] {
    if (!field) return [];
    const parts = [...field.items, ...field.pairs().map(([, part]) => part)];
    const own = (byField.get(field) ?? []).flatMap(({ reference: { path, offset } }) => {
      const [whole, name, member] = path;
      if (name === undefined) return [];
      if (whole === "inputs" || whole === "vars") return `$${whole}.${name}`;
      const task = whole === "tasks" && visible.find((tasks) => tasks.has(name))?.get(name);
      // With `?.`, or where it only asks whether the task has run, an expression can do without it.
      const isNeeded = member !== undefined && !/^tasks\s*(\.[\w$]+|\[[^\]]*\])\s*\?\./.test(field.text.slice(offset));
      return (task && isNeeded && names.get(task)) || [];
    });
    return [...own, ...parts.flatMap((part) => readsIn(part, visible))];
  }

  function outlineTask(task: Task, visible: Visible, isInSecret: boolean): TaskOutline {
    const { field, verb = "", links, body } = task;
    const isSecret = isInSecret || field.get("secret")?.value === true;
    const settings = field
      .pairs()
      .flatMap(([key, part]) => (key === verb && body ? part.pairs() : [[key, part] as const]));
    const own = settings.filter(([key]) => !SECTIONS.has(key) && !(body && (key === "tasks" || key === "edges")));
    const asked = own.flatMap(([key, part]) => (POLICIES.has(key) ? [] : [key, textOf(part)]));
    if (verb === "run" && task.groupAgent && !field.get("agent")) asked.push("group", textOf(task.groupAgent));
    const levels = new Map<number, Level>();
    if (body) levels.set(0, outlineLevel(body, visible, isSecret));
    const beside = body ? [body.tasks, ...visible] : visible;
    if (task.cleanup) levels.set(CLEANUP, outlineLevel(task.cleanup, beside, isInSecret));
    if (task.undo) levels.set(UNDO, outlineLevel(task.undo, beside, isInSecret));
    return {
      id: names.get(task) ?? "",
      name: task.node.name,
      type: verb,
      role: ROLES[verb] ?? "work",
      text: stringifyJson([asked, verb === "run" || verb === "copy" ? site : null]),
      callText: verb === "call" ? stringifyJson([textOf(field.get(verb)), isSecret]) : undefined,
      retry: textOf(field.get("retry")),
      isSecret,
      ways: [],
      levels,
      reads: [...own.map(([, part]) => part), ...links.map((link) => link.field)].flatMap((part) =>
        readsIn(part, visible),
      ),
      sets: [field.get("set"), ...links.map((link) => link.field?.get("set"))].flatMap((set) => namesIn("vars", set)),
    };
  }

  function outlineLevel(
    { tasks }: Pick<Body, "tasks">,
    outer: Visible,
    isSecret: boolean,
    triggers?: FlowGraph["firstLinks"],
  ): Level {
    const made = new Map(Array.from(tasks, ([name, task]) => [name, outlineTask(task, [tasks, ...outer], isSecret)]));
    const of = ({ node }: Task): TaskOutline => made.get(node.name) as TaskOutline;
    const wayOf = (link: Link): Way => ({ on: link.on, if: link.if, to: of(link.to) });
    for (const task of tasks.values()) {
      const { joined, links, node, verb } = task;
      const inOrder = node.edges.flatMap(({ on, to }): Way | [] =>
        typeof to === "function" ? [] : { on, to: made.get(to.name) as TaskOutline },
      );
      const branches = links.map((link) => ({ ...wayOf(link), counts: joined?.leading.has(link.to) ?? true }));
      // The tasks of a cleanup have edges that nobody wrote.
      of(task).ways.push(...(verb === "split" || links.length > 0 ? branches : inOrder));
      of(task).joined = joined && { join: of(joined.join), need: joined.need };
    }
    const first = [...made.values()].slice(0, 1).map((to): Way => ({ on: "succeeded", to }));
    const links = (trigger: string): Link[] => triggers?.get(trigger) ?? [...(triggers?.values() ?? [])].flat();
    return { tasks: made, entry: (trigger) => (triggers ? links(trigger).map(wayOf) : first) };
  }

  const levels = new Map([[0, outlineLevel(graph, [], false, graph.firstLinks)]]);
  if (graph.cleanup) levels.set(CLEANUP, outlineLevel(graph.cleanup, [graph.tasks], false));
  const sets = ["inputs", "vars"].flatMap((key) => namesIn(key, root.get(key)));
  return { levels, reads: readsIn(root.get("outputs"), [graph.tasks]), sets };
}

function namesIn(whole: string, section: Field | undefined): string[] {
  return Array.from(section?.entries.keys() ?? [], (name) => `$${whole}.${name}`);
}

/** Scalars count as they were typed, since a setting may take `1.10` as text. */
export function textOf(field: Field | undefined): string {
  if (field?.form === "map") return `{${field.pairs().map(([key, part]) => `${JSON.stringify(key)}:${textOf(part)}`)}}`;
  if (field?.form === "list") return `[${field.items.map(textOf)}]`;
  return stringifyJson([field?.text ?? null, field?.value ?? null]);
}
