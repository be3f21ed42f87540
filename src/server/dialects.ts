// A server gets Conductor here alone. Without the lines that name it, it runs only flows.
import type { FastifyInstance } from "fastify";
import type { Diagram } from "../catalog/diagram.ts";
import { checkDefinitions as check, drawDefinition as draw } from "../conductor/files/in-folder.ts";
import { CONDUCTOR_PARTS } from "../conductor/install.ts";
import { mountConductor } from "../conductor/routes/mount.ts";
import { readerCalls } from "../conductor/routes/reader-routes.ts";
import type { Limits } from "../expressions/limits.ts";
import type { FlowSource } from "../flow/compile/checked.ts";
import type { DialectApiOptions, DialectSettings, ReaderCalls } from "../service/dialect-api.ts";
import type { Needs } from "../service/needs.ts";
import type { Executor } from "../tasks/executor.ts";

interface AddedDialect {
  installer(settings?: DialectSettings): (needs: Needs) => void;
  /** Is called once the store is open, by a server that fires triggers. */
  start(needs: Needs): Promise<void>;
  executors(limits: Limits): Record<string, Executor>;
  /** Adds its own API, under the prefix. */
  mount(app: FastifyInstance, options: DialectApiOptions): Promise<void>;
  prefix: string;
  readerCalls(limits: Limits): ReaderCalls;
  /** These two are for a file, and need no server. */
  check(source: FlowSource, limits: Limits): Promise<{ name: string }[]>;
  draw(source: FlowSource, limits: Limits): Promise<Diagram>;
}

/** The dialects beside flows. */
export const DIALECTS: AddedDialect[] = [
  { ...CONDUCTOR_PARTS, mount: mountConductor, prefix: "/api", readerCalls, check, draw },
];

export function dialectInstaller(settings?: DialectSettings): (needs: Needs) => void {
  const installs = DIALECTS.map(({ installer }) => installer(settings));
  return (needs) => {
    for (const install of installs) install(needs);
  };
}

export function dialectExecutors(limits: Limits): Record<string, Executor> {
  return Object.assign({}, ...DIALECTS.map(({ executors }) => executors(limits)));
}
