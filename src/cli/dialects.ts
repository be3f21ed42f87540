// The command line gets Conductor here alone. Without the lines that import it, the commands refuse what is Conductor's.

import type { Diagram } from "../catalog/diagram.ts";
import type { Limits } from "../expressions/limits.ts";
import type { FlowSource } from "../flow/compile/checked.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { GivenDefinition } from "../service/definitions/deployer.ts";
import type { Client } from "./client.ts";
import type { StartOptions } from "./confirm.ts";
import type { Runnable } from "./local/runnable.ts";
import type { OptionsOf } from "./usage/table.ts";

type Named = { name: string; version?: number };

interface Parts {
  files: {
    checkDefinitions(source: FlowSource, limits: Limits): Promise<Named[]>;
    drawDefinition(source: FlowSource, limits: Limits): Promise<Diagram>;
    prepareDefinition(source: FlowSource, options: StartOptions, limits: Limits): Promise<Runnable>;
    readForApply(client: Client, sources: FlowSource[], limits: Limits): Promise<GivenDefinition[]>;
  };
  import: { importConductor(url: string, options: OptionsOf<"import">): Promise<number> };
}

const LOADERS: { [Name in keyof Parts]?: () => Promise<Parts[Name]> } = {
  files: () => import("./conductor/files.ts"),
  import: () => import("./conductor/import.ts"),
};

export function loadConductor<Name extends keyof Parts>(part: Name): Promise<Parts[Name]> {
  const load = LOADERS[part];
  if (!load) throw new Refusal("invalid", "This Baton was built without Conductor, and takes only flows.");
  return load();
}
