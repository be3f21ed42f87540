import { setFlagsFromString } from "node:v8";
import { pino } from "pino";
import { dataPaths } from "../../server/data-folder.ts";
import { Host } from "../../server/host.ts";
import { EXIT } from "../exit.ts";
import { print, printJson } from "../output.ts";
import { openOidc, readSecretsKey, readTls } from "../serve-access.ts";
import { shellWord } from "../shell-word.ts";
import { onStopSignal } from "../signals.ts";
import type { OptionsOf } from "../usage/table.ts";
import { workerVariables } from "../worker-variables.ts";

/** Returns once the server is ready. It goes on until a signal stops it. */
export async function serve(options: OptionsOf<"serve">): Promise<void> {
  // With memory to spare, V8 lets a busy heap reach four times what is in use before it collects.
  setFlagsFromString("--heap-growing-percent=50");
  const { data, db, host, port, publicUrl, anonymousConductor, smtpUrl, mailFrom } = options;
  const log = pino({ base: undefined, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
  const [tls, oidc] = [readTls(options), await openOidc(options)];
  const server = await Host.open({
    data,
    db,
    log,
    blobs: options.blobs,
    smtpUrl,
    mailFrom,
    conductorModules: options.conductorModules,
    limits: options.limit,
    door: { host, port, publicUrl, anonymousConductor, tls, oidc, agentLeaseMs: options.agentLease },
    flowFolder: options.flows,
    recursive: options.recursive,
    secretsKey: readSecretsKey(options.secretsKey),
    oldSecretsKey: readSecretsKey(options.oldSecretsKey, "--old-secrets-key"),
    retentionMs: options.retention,
    auditRetentionMs: options.auditRetention,
    approvesDefinitions: options.approveDefinitions,
    sendsTraces: Boolean(process.env.OTEL_EXPORTER_OTLP_ENDPOINT || process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT),
  });

  onStopSignal((isRepeat) => {
    // As after a crash, the next start ends the commands that are left.
    if (isRepeat) process.exit(EXIT.canceled);
    log.info("Stopping");
    void server.close(options.drain);
  });
  const [{ url = "", consoleLink } = {}, keyFile] = [server.address, dataPaths(data).key];
  if (options.json) printJson({ url, keyFile, console: consoleLink });
  // The key lasts, and this output often goes to a log, so the shell reads it from its file.
  else
    print(`Baton is serving at ${url}
The admin key is in ${keyFile}
${consoleLink ? `This link opens the console, once: ${consoleLink}` : "The store takes no writes for now, so there is no link to the console."}
A worker needs these variables. For a key that can do no more than work, run "baton keys create NAME --role worker".
${workerVariables(publicUrl?.replace(/\/+$/, "") ?? url, `"$(cat ${shellWord(keyFile)})"`)}`);
}
