import { ConductorDialect } from "../../src/conductor/dialect.ts";
import { readTaskDef } from "../../src/conductor/schemas/definitions.ts";
import { readShape } from "../../src/conductor/schemas/fields.ts";
import { workflowDefShape } from "../../src/conductor/schemas/shapes.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { checkFlow } from "../../src/flow/compile/checked.ts";
import { FlowDialect } from "../../src/flow/dialect.ts";
import { assemble } from "../../src/service/assemble.ts";
import { ModelDatabase } from "./model/database.ts";
import { ModelStore } from "./model/store.ts";
import { conductorTasks, EDITED, flowSource } from "./versions.ts";
import { FLOWS, TASK_DEFS, WORKFLOWS, WORKLOADS } from "./workloads.ts";

const ownerEmail = "owner@example.com";

/** Registers and compiles the workloads once, with the real dialects, for all seeds to share. */
export async function openLibrary() {
  const database = new ModelDatabase();
  const needs = assemble({ store: new ModelStore(database), limits: DEFAULT_LIMITS, executors: {} });
  const dialects = { flow: new FlowDialect(needs), conductor: new ConductorDialect(needs, {}) };
  const { flow: flows, conductor } = dialects;
  await flows.save(
    Object.entries(FLOWS).map(([name, source]) => checkFlow({ source, file: `${name}.yaml` }, DEFAULT_LIMITS)),
  );
  for (const [index, steps] of EDITED.entries()) {
    // The comment makes it a new version even if its edits have changed nothing.
    const source = `# ${index}\n${flowSource(steps)}`;
    await flows.save([checkFlow({ source, file: "edited.yaml" }, DEFAULT_LIMITS)]);
  }
  await needs.catalog.edit((editor) => {
    for (const def of TASK_DEFS) conductor.taskDefs.put(editor, readTaskDef({ ownerEmail, ...def }));
  });
  await needs.catalog.edit((editor) => {
    // Read as a definition inside another is, which lets a loop over a list do without a script for its condition.
    for (const [name, def] of Object.entries(WORKFLOWS))
      conductor.workflows.put(editor, readShape(workflowDefShape, { name, version: 1, ownerEmail, ...def }));
    for (const [index, steps] of EDITED.entries()) {
      const def = { name: "edited", version: index + 1, ownerEmail, tasks: conductorTasks(steps) };
      conductor.workflows.put(editor, readShape(workflowDefShape, def));
    }
  });
  for (const def of conductor.workflows.all()) await conductor.store(def, true);

  const graphs = new Map();
  for (const text of database.tables.definitions.values())
    graphs.set(
      text,
      Object.assign(await ("source" in JSON.parse(text) ? flows : conductor).compile(text), sliced(graphs.size)),
    );
  const workloads = [];
  for (const workload of WORKLOADS) {
    const launch = await (workload.dialect === "flow"
      ? flows.launchSaved(await flows.find(workload.flow), {}, "manual")
      : conductor.launch(workload));
    workloads.push({ launch, queues: workload.queues });
  }
  const targets = { flow: [], conductor: [] };
  for (const [name, dialect] of Object.entries(dialects)) {
    needs.definitions.register(dialect);
    for (const version of EDITED.keys()) {
      const target = await dialect.target("edited", version + 1);
      targets[name].push({ ...target, graph: graphs.get(database.tables.definitions.get(target.definition)) });
    }
  }
  return { targets, definitions: database.tables.definitions, dialects, graphs, workloads };
}

/** Every other definition goes in the smallest slices, so that crashes meet runs that are half opened or canceled. */
function sliced(index) {
  return index % 2 === 0 ? {} : { slice: 2 };
}
