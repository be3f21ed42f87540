import type { Flow } from "../compile/load.ts";
import type { Task } from "../model.ts";
import type { Field } from "../read/field.ts";
import { fullNames } from "../task-names.ts";

/** The tasks that a test file may name: its flow's, and as `flow/task` those of the flows that it calls. */
export class TaskTable {
  private readonly byName = new Map<string, Task[]>();
  private readonly own = new Set<string>();

  constructor(flow: Flow, called: Flow[]) {
    for (const task of fullNames(flow.graph).keys()) this.own.add(task.node.name);
    this.add(flow, "");
    for (const other of called) this.add(other, `${other.name}/`);
  }

  private add({ graph }: Flow, prefix: string): void {
    const names = fullNames(graph);
    const full = new Set(names.values());
    for (const [task, name] of names) {
      this.byName.set(prefix + name, [task]);
      if (full.has(task.node.name)) continue;
      const namesakes = this.byName.get(prefix + task.node.name) ?? [];
      namesakes.push(task);
      this.byName.set(prefix + task.node.name, namesakes);
    }
  }

  /** The one task that has this full name, or else this name. Reports it if there is not just one. */
  find(key: Field): Task | undefined {
    const [task, other] = this.byName.get(key.text) ?? [];
    if (!task) key.reportUnknown("task", key.text, this.byName.keys());
    else if (other) {
      const choices = [...this.byName.keys()].filter((name) => name.endsWith(`.${task.node.name}`));
      key.report("task.several", `Several tasks are named "${key.text}". Write one of ${choices.join(", ")}.`);
    }
    return other ? undefined : task;
  }

  /** For a name as the run's attempts have it. */
  checkOwn(name: Field): void {
    if (!this.own.has(name.text)) name.reportUnknown("task", name.text, this.own);
  }
}
