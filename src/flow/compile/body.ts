import { groupBy } from "../../expressions/group-by.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Sliced } from "../../expressions/slices.ts";
import { checkEdges, checkReach } from "../check/check-edges.ts";
import type { Body, Link, Nodes, Task } from "../model.ts";
import type { Field } from "../read/field.ts";
import type { AgentGroup } from "../values/group-agent.ts";
import type { Level, Scope } from "../values/scope.ts";
import type { Context } from "../verbs/verb.ts";
import { edgeOf, readEdges } from "./edges.ts";
import { connectSplits } from "./splits.ts";
import { readTask } from "./tasks.ts";

/** Stands for the way into a container, so that its first task is checked as a trigger's is. No name can equal it. */
const ENTRY = new Map([["->", undefined]]);

/** Compiles levels of tasks, each with the names that its expressions can see. */
export class Bodies {
  /** The nearest group with `agent` around what is being compiled. */
  agentGroup: AgentGroup | undefined;
  private count = 0;
  private depth = 0;

  constructor(
    private readonly scope: Scope,
    readonly context: Context,
    private readonly limits: Limits,
  ) {}

  /** The flow's own tasks. They stay in view afterwards, for its outputs and its `finally`. */
  *top(root: Field, triggers: Nodes["triggers"]): Sliced<Body & { firstLinks: Map<string, Link[]> }> {
    this.scope.site = { level: { outer: undefined, tasks: new Set(root.get("tasks")?.entries.keys()) } };
    const tasks = yield* this.readTasks(root.get("tasks"));
    const firstLinks = yield* this.connect(root.get("edges"), { tasks, triggers }, root.get("triggers"));
    return { tasks, first: undefined, firstLinks };
  }

  /** Each task is followed by the next however it ended, so that one failure does not leave the rest undone. */
  *cleanup(section: Field, inner?: Body): Sliced<Body> {
    const body = yield* this.sequence("finally", section, inner);
    const list = [...body.tasks.values()];
    for (const [index, { node }] of list.entries()) {
      const next = list[index + 1]?.node;
      node.edges = next ? [{ on: "completed", to: next }] : [];
    }
    return body;
  }

  *undo(section: Field, inner?: Body): Sliced<Body> {
    if (section.form === "map" && section.entries.size === 0) section.report("task.missing", "Add a task here.");
    return yield* this.sequence("undo", section, inner);
  }

  private *sequence(word: string, section: Field, inner: Body | undefined): Sliced<Body> {
    const body = yield* this.within(section, { beside: inner && new Set(inner.tasks.keys()) });
    for (const { verb, key, undo } of body.tasks.values()) {
      if (verb === "split" || verb === "join")
        key.report("finally.split", `"${word}" has no edges. Put the ${verb} in a group.`);
      if (undo) key.report("undo.unreachable", `Nothing undoes the tasks of "${word}". Put "${key.text}" in a group.`);
    }
    return body;
  }

  *container(section: Field | undefined, edges: Field | undefined, item: string | undefined): Sliced<Body> {
    if (section?.form === "map" && section.entries.size === 0) section.report("task.missing", "Add a task here.");
    if (++this.depth === this.limits.nesting + 1)
      section?.report("limit", `${overLimit("The depth of containers", "nesting", this.limits)}.`);
    const body = yield* this.within(section, { item }, (tasks) =>
      this.connect(edges, { tasks, triggers: ENTRY }, undefined),
    );
    this.depth--;
    return body;
  }

  private *within(
    section: Field | undefined,
    names: Partial<Level>,
    connect?: (tasks: Map<string, Task>) => Sliced<unknown>,
  ): Sliced<Body> {
    const around = this.scope.site;
    this.scope.site = { level: { ...names, outer: around.level, tasks: new Set(section?.entries.keys()) } };
    const tasks = yield* this.readTasks(section);
    if (connect) yield* connect(tasks);
    this.scope.site = around;
    return { tasks, first: [...tasks.values()][0]?.node };
  }

  private *readTasks(section: Field | undefined): Sliced<Map<string, Task>> {
    const tasks = new Map<string, Task>();
    const { level } = this.scope.site;
    for (const [name, entry] of section?.entries ?? []) {
      this.scope.site = { level, task: name };
      if (++this.count > this.limits.tasks)
        entry.key.source.giveUp(
          entry.key.offset,
          "limit",
          `${overLimit("The number of tasks", "tasks", this.limits)}.`,
        );
      tasks.set(name, yield* readTask(entry, this));
      yield;
    }
    this.scope.site = { level };
    return tasks;
  }

  /** Gives each task its edges, and returns those of the triggers. */
  private *connect(
    section: Field | undefined,
    nodes: Nodes,
    triggerSection: Field | undefined,
  ): Sliced<Map<string, Link[]>> {
    const { links, isWhole } = yield* readEdges(section, nodes, this.context.values);
    const outgoing = groupBy(links, ({ from }) => from);
    const firstLinks = new Map<string, Link[]>();
    for (const [from, group] of outgoing) {
      if (typeof from === "string") firstLinks.set(from, group);
      else [from.links, from.node.edges] = [group, group.map(edgeOf)];
    }
    yield* connectSplits(nodes.tasks, outgoing, isWhole);
    if (section?.source.isSaved) return firstLinks;
    checkEdges(outgoing);
    if (isWhole && nodes.tasks.size > 0 && nodes.triggers.size > 0) checkReach(outgoing, nodes, triggerSection);
    for (const [name, { key }] of triggerSection?.entries ?? []) {
      if (nodes.tasks.has(name))
        key.report("name.duplicate", `"${name}" is also a task, so edges cannot tell them apart.`);
    }
    for (const { verb, field } of section ? [] : nodes.tasks.values()) {
      if (verb === "split") field.report("split.empty", 'A split needs "edges" to say what its branches are.');
    }
    return firstLinks;
  }
}
