import type { CatalogEditor } from "../catalog/catalog.ts";
import type { Graph } from "../engine/graph.ts";
import type { Attempt, Launch, RunHead } from "../engine/run.ts";
import type { Run } from "../engine/state.ts";
import { type JsonObject, member } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "../service/needs.ts";
import type { ConductorDialect } from "./dialect.ts";
import type { Definitions } from "./files/definition-file.ts";
import { isModule } from "./modules.ts";
import type { Registry } from "./registry.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { ROW_STATE } from "./rows/row-state.ts";
import { Rows } from "./rows/rows.ts";
import type { WorkflowDef } from "./schemas/definitions.ts";
import { readStartRequest } from "./schemas/requests.ts";
import { FOREVER_SECONDS } from "./tasks/wait.ts";

/** Registers the definitions, and prepares a run of one of them. */
export async function launchAmong(
  needs: Pick<Needs, "definitions" | "catalog">,
  { workflows, taskDefs }: Definitions,
  { name, version }: WorkflowDef,
  input: JsonObject,
): Promise<Launch> {
  const conductor = needs.definitions.dialect(CONDUCTOR) as ConductorDialect;
  for (const def of [...workflows, ...taskDefs]) await conductor.anonymous.demandSavable(def);
  await needs.catalog.edit((editor) => {
    for (const def of taskDefs) putDraft(conductor.taskDefs, editor, def);
    for (const def of workflows) putDraft(conductor.workflows, editor, def);
  });
  return conductor.launchOf(readStartRequest({ name, version, input }));
}

/** Only a server's API sets these times. */
function putDraft<T extends { name: string; createTime: number; updateTime: number }>(
  registry: Registry<T>,
  editor: CatalogEditor,
  def: T,
): void {
  if (registry.versions(def.name).some(({ createTime, updateTime }) => createTime + updateTime > 0))
    throw new Refusal(
      "conflict",
      `A server has registered "${def.name}" in this store. Use "baton apply" to replace it.`,
    );
  registry.put(editor, { ...def, createTime: 0, updateTime: 0 });
}

/** The id of the failure workflow that an ended run has asked for. */
export function sequelOf({ status, output }: RunHead): string | undefined {
  const id = member(output, "conductor.failure_workflow");
  return status !== "succeeded" && typeof id === "string" ? id : undefined;
}

/** Whether only a call to the API can end the attempt. */
export function awaitsCall(attempt: Attempt, run: Run, graph: Graph): boolean {
  if (attempt.status !== "running" || attempt.job?.server !== undefined) return false;
  const { type = "", asyncComplete = false } = new Rows(graph, run).node(attempt)?.task ?? {};
  const isEndless = ROW_STATE.of(attempt).waitSeconds === FOREVER_SECONDS;
  return isEndless || type === "HUMAN" || (asyncComplete && (["HTTP", "EVENT"].includes(type) || isModule(type)));
}
