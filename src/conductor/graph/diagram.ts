import { type Diagram, type DiagramEdge, detailFrom, triggerNodeId } from "../../catalog/diagram.ts";
import type { Attempt } from "../../engine/run.ts";
import type { RunView } from "../../engine/state.ts";
import { inputOf } from "../rows/row-state.ts";
import type { WorkflowDef, WorkflowTask } from "../schemas/definitions.ts";
import { CHOICE } from "../tasks/switch.ts";
import type { WorkflowGraph } from "./workflow-graph.ts";

/** Every Conductor run has this as its trigger. */
export const API_TRIGGER = "api";

/** An edge that has yet to be given its end. */
type Loose = Omit<DiagramEdge, "to">;

function branchesId(fork: string): string {
  return `${fork} (branches)`;
}

export function workflowDiagram(def: WorkflowDef): Diagram {
  const start = triggerNodeId(API_TRIGGER);
  const diagram: Diagram = { nodes: [{ id: start, name: "start", role: "trigger", kind: API_TRIGGER }], edges: [] };

  function addList(tasks: readonly WorkflowTask[], into: Loose[], parent: string | undefined): Loose[] {
    return tasks.reduce((loose, task) => addTask(task, loose, parent), into);
  }

  function addTask(task: WorkflowTask, into: Loose[], parent: string | undefined): Loose[] {
    const { taskReferenceName: id, type, name, description, subWorkflowParam } = task;
    const detail = detailFrom(description ?? subWorkflowParam?.name ?? (name === id ? undefined : name));
    diagram.nodes.push({ id, name: id, role: type === "DO_WHILE" ? "container" : "task", kind: type, detail, parent });
    for (const loose of into) diagram.edges.push({ ...loose, to: id });
    const out: Loose = { from: id, on: task.optional || task.permissive ? "completed" : "succeeded" };
    switch (type) {
      case "SWITCH":
      case "DECISION":
        return [...Object.entries(task.decisionCases), ["default", task.defaultCase] as const].flatMap(
          ([when, tasks]) => addList(tasks, [{ ...out, when: detailFrom(when) }], parent),
        );
      case "FORK_JOIN":
        return task.forkTasks.flatMap((tasks) => addList(tasks, [out], parent));
      case "FORK_JOIN_DYNAMIC":
        diagram.nodes.push({ id: branchesId(id), name: "branches", role: "task", kind: "made in the run", parent });
        diagram.edges.push({ ...out, to: branchesId(id) });
        return [{ from: branchesId(id), on: "succeeded" }];
      case "DO_WHILE":
        addList(task.loopOver, [], id);
        return [out];
      default:
        return type === "TERMINATE" ? [] : [out];
    }
  }

  addList(def.tasks, [{ from: start, on: "succeeded" }], undefined);
  return diagram;
}

/** All that a dynamic fork has made, at any depth, is its one node of branches. */
export function workflowNodeId(graph: WorkflowGraph, attempt: Attempt, run: RunView): string | undefined {
  if (graph.nodes.get(attempt.task) === graph.nodeOf(attempt, run)) return attempt.task;
  const owner = run.around(attempt.token);
  const id = owner && workflowNodeId(graph, owner, run);
  return id === owner?.task && id !== undefined ? branchesId(id) : id;
}

/** The value that a SWITCH chose by. One that no case has is the default's. */
export function chosenCase(attempt: Attempt): string | undefined {
  return CHOICE.of(attempt).case === undefined ? undefined : (detailFrom(String(inputOf(attempt).case)) ?? "");
}
