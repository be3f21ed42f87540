import { demandReach, reaches } from "../../access/principal.ts";
import type { CatalogEditor } from "../../catalog/catalog.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { Json } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { check } from "../check.ts";
import { newTaskDef, nextWorkflow } from "../registering.ts";
import type { Registry } from "../registry.ts";
import { classifierOf, type TaskDef, type WorkflowDef } from "../schemas/definitions.ts";
import type { ApiCall, Routes } from "./call.ts";
import { demandAsSaved, editing, reading, saving, wholeBody } from "./editing.ts";

type Definition = WorkflowDef | TaskDef;

function isOpenTo({ principal }: ApiCall, def: WorkflowDef): boolean {
  return reaches(principal, "flows", def.name);
}

function found<T extends Definition>(call: ApiCall, def: T | undefined, otherwise: string): T {
  if (!def) throw new Refusal("missing", otherwise);
  if ("tasks" in def) demandReach(call.principal, "flows", def.name);
  return def;
}

function save<T extends Definition>(call: ApiCall, editor: CatalogEditor, registry: Registry<T>, def: T): void {
  if (registry.save(editor, def, call.principal)) call.isSubmitted = true;
}

function listed(call: ApiCall): Json[] {
  return call.jsonList();
}

function now(call: ApiCall): number {
  return call.needs.clock.now();
}

function all<T extends Definition>({ needs }: ApiCall, registry: Registry<T>): T[] {
  needs.charge?.(registry.length());
  return registry.all();
}

function workflows(call: ApiCall): WorkflowDef[] {
  return all(call, call.conductor.workflows).filter((def) => isOpenTo(call, def));
}

function byName(call: ApiCall): Map<string, WorkflowDef[]> {
  return groupBy(workflows(call), ({ name }) => name);
}

function saveWorkflow(call: ApiCall, editor: CatalogEditor, def: WorkflowDef): void {
  const updateTime = call.request.method === "PUT" ? now(call) : def.updateTime;
  save(call, editor, call.conductor.workflows, nextWorkflow(call.conductor, { ...def, updateTime }, now(call)));
}

export const METADATA_ROUTES: Routes = {
  "POST /metadata/workflow": saving("workflow", wholeBody, (call, editor, def) => {
    const before = call.conductor.workflows.get(def.name, def.version);
    if (before && !call.flag("overwrite", false)) {
      throw new Refusal("conflict", `Workflow with ${def.name}.${def.version} already exists!`);
    }
    demandAsSaved(call, def);
    saveWorkflow(call, editor, def);
  }),
  "PUT /metadata/workflow": saving("workflow", listed, saveWorkflow, (defs) => ({
    bulkSuccessfulResults: defs.map(({ name }) => name),
    bulkErrorResults: {},
  })),
  "POST /metadata/workflow/validate": reading(async (call) => {
    await check("workflow", call.json(), call.conductor.surroundings);
  }),
  "GET /metadata/workflow": reading((call) => {
    const wanted = call.text("classifier")?.toLowerCase();
    return workflows(call).filter((def) => !wanted || classifierOf(def).toLowerCase() === wanted);
  }),
  "GET /metadata/workflow/latest-versions": reading((call) => [...byName(call).values()].map((defs) => defs.at(-1))),
  "GET /metadata/workflow/names": reading((call) => [...byName(call).keys()]),
  "GET /metadata/workflow/names-and-versions": reading((call) =>
    Object.fromEntries(
      [...byName(call)].map(([name, defs]) => [
        name,
        defs.map(({ version, createTime, updateTime }) => ({ name, version, createTime, updateTime })),
      ]),
    ),
  ),
  "GET /metadata/workflow/:name/versions": reading((call) =>
    call.conductor.workflows
      .versions(call.segment("name"))
      .filter((def) => isOpenTo(call, def))
      .map(({ name, version, createTime }) => ({ name, version, createTime })),
  ),
  "GET /metadata/workflow/:name": reading(namedWorkflow),
  "DELETE /metadata/workflow/:name/:version": editing((call, editor) => {
    const def = namedWorkflow(call);
    demandAsSaved(call, def);
    return call.conductor.workflows.delete(editor, def, call.principal);
  }),

  "POST /metadata/taskdefs": saving("task", listed, (call, editor, def) =>
    save(call, editor, call.conductor.taskDefs, newTaskDef(def, now(call))),
  ),
  "PUT /metadata/taskdefs": saving("task", wholeBody, (call, editor, def) => {
    const before = found(call, call.conductor.taskDefs.get(def.name), `No such task by name ${def.name}`);
    const { createdBy, createTime } = before;
    save(call, editor, call.conductor.taskDefs, {
      ...def,
      createdBy,
      createTime,
      updatedBy: "",
      updateTime: now(call),
    });
  }),
  "GET /metadata/taskdefs": reading((call) => all(call, call.conductor.taskDefs)),
  "GET /metadata/taskdefs/:name": reading(namedTaskDef),
  "DELETE /metadata/taskdefs/:name": editing((call, editor) =>
    call.conductor.taskDefs.delete(editor, namedTaskDef(call), call.principal),
  ),
};

function namedWorkflow(call: ApiCall): WorkflowDef {
  const [name, version] = [call.segment("name"), call.integer("version")];
  const def = call.conductor.workflows.get(name, version);
  return found(call, def, `No such workflow found by name: ${name}, version: ${version ?? null}`);
}

function namedTaskDef(call: ApiCall): TaskDef {
  const name = call.segment("name");
  return found(call, call.conductor.taskDefs.get(name), `No such taskType found by name: ${name}`);
}
