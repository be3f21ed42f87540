import { hostname } from "node:os";
import { resolve } from "node:path";
import { setFlagsFromString } from "node:v8";
import { pino } from "pino";
import { conductorExecutors, installConductor } from "../../conductor/install.ts";
import type { Limits } from "../../expressions/limits.ts";
import { FlowDialect } from "../../flow/dialect.ts";
import { FlowTriggers } from "../../flow/triggers/flow-triggers.ts";
import { Scheduler } from "../../runtime/triggers/scheduler.ts";
import type { Exposure } from "../../server/access/gate.ts";
import { ensureKeyFile } from "../../server/access/key-file.ts";
import { Keys } from "../../server/access/keys.ts";
import { signInLink } from "../../server/access/sign-in-links.ts";
import { createDataFolder, dataPaths, publishUrl } from "../../server/data-folder.ts";
import { flowExecutors } from "../../server/executors.ts";
import { FlowFolder } from "../../server/flow-folder.ts";
import { isLoopback } from "../../server/loopback.ts";
import { closeServer, createServer, listen } from "../../server/server.ts";
import type { MailSettings } from "../../tasks/mail-send.ts";
import { EXIT } from "../exit.ts";
import { runtimeAt } from "../open-runtime.ts";
import { print, printJson } from "../output.ts";
import { type AccessOptions, openOidc, readSecretsKey, readTls } from "../serve-access.ts";
import { onStopSignal } from "../signals.ts";

interface ServeOptions extends Exposure, AccessOptions, MailSettings {
  approveDefinitions?: boolean;
  auditRetention?: number;
  agentLease: number;
  port: number;
  data: string;
  db?: string;
  flows?: string;
  /** In milliseconds. */
  retention?: number;
  drain: number;
  limit: Limits;
  json?: boolean;
}

/** Returns once the server is ready. It goes on until a signal stops it. */
export async function serve(options: ServeOptions): Promise<number> {
  // With memory to spare, V8 lets a busy heap reach four times what is in use before it collects.
  setFlagsFromString("--heap-growing-percent=50");
  const { limit: limits, host, publicUrl, anonymousConductor } = options;
  const log = pino({ base: undefined, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
  const [tls, oidc] = [readTls(options), await openOidc(options)];
  const paths = dataPaths(options.data);
  createDataFolder(options.data);
  const adminKey = ensureKeyFile(paths.key);
  const runtime = await runtimeAt(options.db ?? paths.db, (store) => ({
    retentionMs: options.retention,
    // A key that each server of a cluster made for itself would open nothing on the others.
    secretsKey: readSecretsKey(options) ?? (store.isShared ? undefined : ensureKeyFile(paths.secretsKey)),
    auditRetentionMs: options.auditRetention,
    approvesDefinitions: options.approveDefinitions,
    limits,
    executors: { ...flowExecutors(paths.work, limits, store.pipes, options), ...conductorExecutors(limits) },
    onError: (error) => log.error(error),
  }));
  const flows = new FlowDialect(runtime);
  const scheduler = new Scheduler(runtime, (error) => log.error(error));
  flows.triggers = new FlowTriggers(scheduler, flows);
  runtime.definitions.register(flows);
  installConductor(runtime);
  const app = createServer({
    runtime,
    flows,
    tls,
    oidc,
    hasConsole: true,
    agentLeaseMs: options.agentLease,
    log,
    host,
    publicUrl,
    anonymousConductor,
  });

  const hasCollector = process.env.OTEL_EXPORTER_OTLP_ENDPOINT || process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  const traces = hasCollector ? await import("../../server/telemetry/traces.ts") : undefined;
  const flushTraces = traces?.sendTraces(runtime, (message) => log.warn(message));

  let stopFollowing: (() => Promise<void>) | undefined;
  let withdrawUrl: (() => void) | undefined;
  const close = async (drainMs: number): Promise<void> => {
    withdrawUrl?.();
    runtime.stop(drainMs);
    await Promise.all([scheduler.stop(), closeServer(app), stopFollowing?.()]);
    await runtime.close();
    await flushTraces?.();
  };

  let url: string;
  let link: string;
  try {
    // Each server of a cluster has a key of its own. Making a new one in its folder ends the old one.
    const keyName = runtime.store.isShared ? `admin@${hostname()}:${resolve(options.data)}` : "admin";
    if ((await new Keys(runtime.catalog).enrolAdmin(keyName, adminKey)) === "revoked")
      log.warn(`The key in ${paths.key} is revoked. To have a new one made, delete the file and restart.`);
    const locked = runtime.secrets.list().filter(({ isUsable }) => !isUsable);
    if (locked.length > 0)
      log.warn(`This server's --secrets-key does not open the secrets ${locked.map(({ name }) => name).join(", ")}`);
    if (!tls && !publicUrl && !isLoopback(host))
      log.warn("Keys and secrets cross the network unencrypted. Use --tls-cert and --tls-key, or a proxy.");
    if (options.flows) stopFollowing = await new FlowFolder(options.flows, flows, limits, log).follow();
    // The port comes first: a server that cannot have it must not take up stored work, only to cut it short.
    url = await listen(app, host, options.port);
    withdrawUrl = publishUrl(paths.url, url);
    link = await signInLink(runtime.catalog, new URL(publicUrl ?? url).origin, adminKey);
    await runtime.open();
    scheduler.start();
  } catch (error) {
    await close(0);
    throw error;
  }

  onStopSignal((isRepeat) => {
    // As after a crash, the next start ends the commands that are left.
    if (isRepeat) process.exit(EXIT.canceled);
    log.info("Stopping");
    void close(options.drain);
  });
  if (options.json) printJson({ url, keyFile: paths.key, console: link });
  else
    print(`Baton is serving at ${url}\nThe admin key is in ${paths.key}\nThis link opens the console, once: ${link}`);
  return EXIT.succeeded;
}
