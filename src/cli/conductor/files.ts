// What the commands do with Conductor's definitions. It is loaded only when they meet one.

import { resolve } from "node:path";
import { inputFromText } from "../../conductor/dialect.ts";
import { DefinitionFile } from "../../conductor/files/definition-file.ts";
import { folderOf, holdsNoWorkflow } from "../../conductor/files/in-folder.ts";
import { contextOf, gather } from "../../conductor/files/neighbours.ts";
import { conductorExecutors, conductorInstaller } from "../../conductor/install.ts";
import { awaitsCall, launchAmong, sequelOf } from "../../conductor/local-run.ts";
import type { TaskDef } from "../../conductor/schemas/definitions.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { FlowSource } from "../../flow/compile/checked.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { GivenDefinition } from "../../service/definitions/deployer.ts";
import type { DialectSettings } from "../../service/dialect-api.ts";
import type { Client } from "../client.ts";
import type { StartOptions } from "../confirm.ts";
import type { Runnable } from "../local/runnable.ts";
import { printNote } from "../output.ts";

export { checkDefinitions, drawDefinition } from "../../conductor/files/in-folder.ts";

function refuseTrigger({ trigger }: StartOptions): void {
  if (trigger !== undefined) throw new Refusal("invalid", "A Conductor workflow has no triggers. Leave out --trigger.");
}

export async function prepareDefinition(
  source: FlowSource,
  options: StartOptions & DialectSettings,
  limits: Limits,
): Promise<Runnable> {
  refuseTrigger(options);
  const main = new DefinitionFile(source, limits);
  const { files, broken } = await folderOf(source, limits);
  for (const file of broken) printNote(`Skipped ${file}, which cannot be read as definitions in JSON.`);
  const input = { ...options.input, ...inputFromText(options.textInput, limits) };
  const neighbours = files.filter(({ file }) => resolve(file) !== resolve(main.file));
  const definitions = gather(main, neighbours, input, limits);
  const [first] = definitions.workflows;
  if (!first || !main.entries.some(({ kind }) => kind === "workflows")) throw holdsNoWorkflow(main.file);
  return {
    executors: conductorExecutors(limits),
    install: conductorInstaller(options),
    launch: (needs) => launchAmong(needs, definitions, first, input),
    habits: { sequelOf, awaitsCall },
  };
}

/** Checks the files against the server's task definitions here, where a mistake can be told with its line. */
export async function readForApply(client: Client, sources: FlowSource[], limits: Limits): Promise<GivenDefinition[]> {
  const files = sources.map((source) => new DefinitionFile(source, limits));
  const given = contextOf(files, limits);
  const saved = new Map((await client.get<TaskDef[]>("/api/metadata/taskdefs")).map((def) => [def.name, def]));
  return files.flatMap((each) => {
    const { taskDefs, workflows } = each.read({ limits, taskDef: (name) => given.taskDef(name) ?? saved.get(name) });
    return [
      ...taskDefs.map((body): GivenDefinition => ({ kind: "task", file: each.file, body })),
      ...workflows.map((body): GivenDefinition => ({ kind: "workflow", file: each.file, body })),
    ];
  });
}
