import * as z from "zod";
import { guardedName } from "../catalog/guarded.ts";
import { demandNamespace, hasNamespace, noNamespace } from "../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE, NAMESPACE_NAME, NAMESPACE_RULE } from "../engine/namespace.ts";
import { DEFAULT_LIMITS, type Limits } from "../expressions/limits.ts";
import { checkInBackground } from "../flow/background/check.ts";
import { checkAll } from "../flow/compile/checked.ts";
import type { FlowNeeds } from "../flow/dialect.ts";
import { withFlows } from "../flow/install.ts";
import { deploy, deployChecked } from "../flow/operations/deploy.ts";
import { createDataFolder } from "../server/data-folder.ts";
import { Host, type HostOptions } from "../server/host.ts";
import { Leases } from "../service/agents/leases.ts";
import { read as readRequest } from "../service/request.ts";
import { readFile } from "../service/runs/files.ts";
import { readUnread } from "../service/triggers/missed.ts";
import { uploadFile } from "../service/uploads/uploads.ts";
import { adminIn, directCalls } from "./direct-calls.ts";
import { BatonError } from "./errors.ts";
import { loseClaims } from "./lost-claims.ts";
import { PROCESS_NAME } from "./remote.ts";
import { checkLogger, type Transport } from "./transport.ts";
import type { Logger, OpenOptions } from "./types.ts";

const AGENT_LEASE_MS = 60_000;
/** On a store that serves one process, each start has the same name, and so knows the claims of the last. */
const SOLE_WORKER = "embedded";
const TEXT = z.string().min(1);
const OPTIONS = z.strictObject({
  db: TEXT.optional(),
  data: TEXT.default(".baton"),
  namespace: z.string().regex(NAMESPACE_NAME, `Expected ${NAMESPACE_RULE}`).default(DEFAULT_NAMESPACE),
  listen: z
    .strictObject({
      port: z.int().min(0).max(65_535),
      host: TEXT.default("127.0.0.1"),
      publicUrl: z.url({ protocol: /^https?$/ }).optional(),
      anonymousConductor: z.boolean().optional(),
    })
    .optional(),
  limits: z.partialRecord(z.enum(Object.keys(DEFAULT_LIMITS) as (keyof Limits)[]), z.int().min(1)).optional(),
  retentionMs: z.int().min(0).optional(),
  secretsKey: z.string().trim().min(32).optional(),
  oldSecretsKey: z.string().trim().min(32).optional(),
  blobs: TEXT.optional(),
  smtpUrl: TEXT.optional(),
  mailFrom: TEXT.optional(),
  conductorModules: z.array(TEXT).optional(),
  log: z.custom<Logger>().optional(),
}) satisfies z.ZodType<OpenOptions>;

interface Embedded extends Transport {
  needs: FlowNeeds;
  /** As `ask`, for an admin of this name. */
  askAs(name: string): Transport["ask"];
}

/** Has a whole server in this process answer each call, with no socket between. */
export async function embeddedTransport(options: OpenOptions, standIns?: HostOptions["standIns"]): Promise<Embedded> {
  const { data: read, error } = OPTIONS.safeParse(options);
  if (error) throw new BatonError("invalid", `The options of open are not valid.\n${z.prettifyError(error)}`);
  const { listen, namespace, log = console, ...settings } = read;
  checkLogger(log);
  const limits = { ...DEFAULT_LIMITS, ...settings.limits };
  try {
    createDataFolder(settings.data);
  } catch (fault) {
    throw new BatonError(
      "unavailable",
      `Cannot make the data folder: ${(fault as Error).message}. Name another as "data".`,
    );
  }
  const host = await Host.open({
    ...settings,
    limits,
    standIns,
    door: listen && { ...listen, agentLeaseMs: AGENT_LEASE_MS },
    log: { info() {}, warn: (message) => log.warn(message), error: (fault) => log.error(fault) },
  });
  if (!hasNamespace(host.needs.catalog, namespace)) {
    await host.close(0);
    throw noNamespace(namespace);
  }
  const needs = withFlows(host.needs.in(namespace));
  const { isShared } = needs.store;
  // If this fails, the leases still run out.
  if (!isShared) await loseClaims(needs, SOLE_WORKER).catch((fault: unknown) => log.error(fault));
  const parts = { ...needs, leases: new Leases(host.needs, AGENT_LEASE_MS, (fault) => log.error(fault)) };

  return {
    url: host.address?.url,
    log,
    limits,
    workerName: isShared ? PROCESS_NAME : SOLE_WORKER,
    needs,
    ask: directCalls(parts, adminIn(needs), log),
    askAs: (name) => directCalls(parts, { ...adminIn(needs), name }, log),
    async consoleLink() {
      if (!listen) throw new BatonError("invalid", 'The console is served only if open is given "listen".');
      return host.consoleLink();
    },
    upload: (source, signal) => uploadFile(needs, adminIn(needs), {}, source, signal),
    async *download(id, sha256) {
      yield* (await readFile(needs, adminIn(needs), { id, sha256 })).body;
    },
    async *downloadUnread(event) {
      yield* (await readUnread(needs, adminIn(needs), event)).body;
    },
    // Past the request's schema, which lets no caller say in which folder commands run.
    async deploy(flows, pruning) {
      const guarded = guardedName(needs.catalog);
      const checked = await checkAll(flows, (flow) => checkInBackground({ ...flow, guarded }, limits));
      demandNamespace(needs.catalog);
      return deployChecked(needs, adminIn(needs), checked, readRequest(deploy.request, { ...pruning, flows: [] }));
    },
    stop: (drainMs) => host.stop(drainMs),
    close: () => host.close(0),
  };
}
