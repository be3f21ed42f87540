import type { Named } from "../catalog/sets.ts";
import { stringifyJson } from "../expressions/json.ts";
import type { Deployer } from "../service/definitions/deployer.ts";
import { changeAsPatch } from "../service/definitions/patch.ts";
import { checkAll } from "./check.ts";
import { demandCopiable, demandFew, newTaskDef, nextWorkflow, type Registered } from "./registering.ts";
import type { TaskDef } from "./schemas/definitions.ts";

/** Without what the server adds as it saves. */
function written(def: object | undefined): string {
  const own = Object.entries(def ?? {}).filter(([key]) => !/^((create|update)Time|(created|updated)By)$/.test(key));
  return def ? `${stringifyJson(Object.fromEntries(own), 2)}\n` : "";
}

/** Saves as `POST /metadata/taskdefs` and `PUT /metadata/workflow` do. */
export function conductorDeployer(conductor: Registered): Deployer {
  const registryOf = ({ kind }: Named) => (kind === "task" ? conductor.taskDefs : conductor.workflows);
  return {
    async prepare(given, caller) {
      const { surroundings, anonymous } = conductor;
      demandFew(given);
      const [tasks, workflows] = [
        given.filter(({ kind }) => kind === "task"),
        given.filter(({ kind }) => kind !== "task"),
      ];
      const taskDefs = await checkAll(
        "task",
        tasks.map(({ body }) => body),
        surroundings,
      );
      const byName = new Map(taskDefs.map((def) => [def.name, def]));
      const taskDef = (name: string): TaskDef | undefined => byName.get(name) ?? surroundings.taskDef(name);
      const defs = await checkAll(
        "workflow",
        workflows.map(({ body }) => body),
        { ...surroundings, taskDef },
      );
      for (const { body } of given) await anonymous.demandSavable(body);
      await demandCopiable(conductor, taskDefs);
      const names = [
        ...taskDefs.map(({ name }, at) => ({ kind: "task", name, file: tasks[at]?.file ?? "" })),
        ...defs.map(({ name, version }, at) => ({ kind: "workflow", name, version, file: workflows[at]?.file ?? "" })),
      ];
      return {
        names,
        differences: () =>
          [...taskDefs, ...defs].map((def, at) => {
            const { file: _, ...named } = names[at] as (typeof names)[number];
            const [registry, version] = [registryOf(named), (named as Named & { version?: number }).version];
            const [before, after] = [written(registry.get(def.name, version) ?? registry.get(def.name)), written(def)];
            return { ...named, diff: before === after ? "" : changeAsPatch(def.name, before, after, "to be applied") };
          }),
        save(editor) {
          const { nowMs } = editor;
          const next = defs.map((def) => nextWorkflow(conductor, { ...def, updateTime: nowMs }, nowMs, taskDef));
          const submissions = [
            ...taskDefs.map((def) => conductor.taskDefs.save(editor, newTaskDef(def, nowMs), caller)),
            ...next.map((def) => conductor.workflows.save(editor, def, caller)),
          ];
          return names.map((named, at) => ({ ...named, submission: submissions[at] }));
        },
      };
    },
    latest: (named) => registryOf(named).get(named.name) as { version?: number } | undefined,
    delete: (editor, named, caller) => registryOf(named).deleteAll(editor, named.name, caller),
  };
}
