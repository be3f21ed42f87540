import { realpath } from "node:fs/promises";
import { hostname } from "node:os";
import { resolve } from "node:path";
import type { FastifyInstance } from "fastify";
import { ensureKeyFile } from "../access/key-file.ts";
import type { Oidc } from "../access/oidc.ts";
import type { SecretsKeys } from "../access/secrets.ts";
import { signInLink } from "../access/sign-in-links.ts";
import type { Limits } from "../expressions/limits.ts";
import type { FlowDialect } from "../flow/dialect.ts";
import { FlowFolder } from "../flow/folder/flow-folder.ts";
import { installFlows, withFlows } from "../flow/install.ts";
import type { RetentionSettings } from "../runtime/timers/retention.ts";
import type { Assembly, AssemblyOptions } from "../service/assemble.ts";
import type { DialectSettings } from "../service/dialect-api.ts";
import { serverHold } from "../service/holds/holds.ts";
import type { Log } from "../service/log.ts";
import { sweepPieces } from "../service/sweeps.ts";
import { isLoopback } from "../tasks/loopback.ts";
import type { MailSettings } from "../tasks/mail/send.ts";
import { assembleAt } from "./assemble-at.ts";
import { createDataFolder, dataPaths, publishUrl } from "./data-folder.ts";
import { DIALECTS, dialectExecutors, dialectInstaller } from "./dialects.ts";
import { flowExecutors } from "./executors.ts";
import type { Exposure } from "./gate.ts";
import { closeServer, createServer, listen, type Tls } from "./server.ts";

const BLOB_SWEEP_MS = 5000;

export interface HostOptions extends DialectSettings, MailSettings, SecretsKeys, Omit<RetentionSettings, "warn"> {
  data: string;
  db?: string;
  /** `s3://BUCKET/PREFIX`. Without it, files go to the database. */
  blobs?: string;
  limits: Limits;
  log: Log;
  /** Without it, only this process can call. */
  door?: Door;
  /** Loaded, and followed as it changes. */
  flowFolder?: string;
  /** With its subfolders. */
  recursive?: boolean;
  approvesDefinitions?: boolean;
  sendsTraces?: boolean;
  /** For a test, in place of the real ones. */
  standIns?: Pick<AssemblyOptions, "clock" | "uuid" | "executors">;
}

/** How other processes get in. */
interface Door extends Exposure {
  port: number;
  agentLeaseMs: number;
  tls?: Tls;
  oidc?: Oidc;
}

/** A whole server in this process: store, executors, triggers and routes. It sets nothing that is the process's own. */
export class Host {
  readonly flows: FlowDialect;
  readonly app: FastifyInstance;
  /** Set if it has a door. The link signs a browser in, once, and is missing if the store took no writes. */
  address: { url: string; consoleLink?: string } | undefined;
  private stopping: Promise<unknown> | undefined;
  private stopFollowing: (() => Promise<void>) | undefined;
  private withdrawUrl: (() => void) | undefined;
  private flushTraces: (() => Promise<void>) | undefined;

  /** Resolves once it is at work. */
  static async open(options: HostOptions): Promise<Host> {
    const { data, db, limits, log, retentionMs, auditRetentionMs, approvesDefinitions } = options;
    const installDialects = dialectInstaller(options);
    const paths = dataPaths(data);
    const bucket =
      options.blobs === undefined ? undefined : new (await import("./s3/bucket.ts")).Bucket(options.blobs, data);
    createDataFolder(data);
    const needs = await assembleAt(db ?? paths.db, (store) => ({
      db: store.isShared ? db : store.file?.path,
      dataFolder: data,
      retentionMs,
      // A key that each server of a cluster made for itself would open nothing on the others.
      secretsKey: options.secretsKey ?? (store.isShared ? undefined : ensureKeyFile(paths.secretsKey)),
      oldSecretsKey: options.oldSecretsKey,
      auditRetentionMs,
      approvesDefinitions,
      limits,
      executors: { ...flowExecutors(paths.work, limits, store.pipes, options), ...dialectExecutors(limits) },
      onError: (error) => log.error(error),
      warn: (message) => log.warn(message),
      ...options.standIns,
    }));
    needs.store.blobs.bucket = bucket;
    needs.install(installFlows);
    needs.install(installDialects);
    const host = new Host(needs, options);
    try {
      await host.start();
      return host;
    } catch (error) {
      await host.close(0);
      throw error;
    }
  }

  private constructor(
    readonly needs: Assembly,
    private readonly options: HostOptions,
  ) {
    const { door, log } = options;
    this.flows = withFlows(needs).flows;
    const exposure = door ? { ...door, hasConsole: true } : { host: "127.0.0.1" };
    this.app = createServer({ needs, flows: this.flows, log, ...exposure });
  }

  private async start(): Promise<void> {
    const { needs, flows } = this;
    const { door, data, flowFolder, recursive = false, limits, log, sendsTraces } = this.options;
    if (sendsTraces)
      this.flushTraces = (await import("./telemetry/traces.ts")).sendTraces(needs, (message) => log.warn(message));
    await needs.unlock();
    const locked = needs.secrets.list().filter(({ isUsable }) => !isUsable);
    if (locked.length > 0)
      log.warn(`This server's --secrets-key does not open the secrets ${locked.map(({ name }) => name).join(", ")}`);
    const hold = serverHold(needs.catalog);
    if (hold) log.warn(`The server is on hold, by ${hold.by}, so no attempt begins. To end that, run "baton release".`);
    if (flowFolder) {
      const settings = { root: resolve(flowFolder), recursive, data: await realpath(data), limits };
      this.stopFollowing = await new FlowFolder(settings, flows, needs.catalog, log).follow();
    }
    // The port comes first: a server that cannot have it must not take up stored work, only to cut it short.
    if (door) await this.openDoor(door);
    else await this.app.ready();
    await needs.open();
    for (const { start } of DIALECTS) await start(needs);
    needs.scheduler.start();
    needs.runs.eraser.start();
    sweepPieces(needs);
    needs.server.runs.retention.repeat(BLOB_SWEEP_MS, () => needs.store.blobs.sweep());
    const warning = await needs.store.blobs.warning();
    if (warning) log.warn(warning);
  }

  private async openDoor({ host, port, tls, publicUrl }: Door): Promise<void> {
    const [{ store }, { data, log }] = [this.needs, this.options];
    const paths = dataPaths(data);
    const adminKey = ensureKeyFile(paths.key);
    // Each server of a cluster has a key of its own. Making a new one in its folder ends the old one.
    const keyName = store.isShared ? `admin@${hostname()}:${resolve(data)}` : "admin";
    await this.needs.runs.onceWritable(
      () => this.needs.keys.enrolAdmin(keyName, adminKey),
      (state) => {
        if (state === "revoked")
          log.warn(`The key in ${paths.key} is revoked. To have a new one made, delete the file and restart.`);
      },
    );
    if (!tls && !publicUrl && !isLoopback(host))
      log.warn("Keys and secrets cross the network unencrypted. Use --tls-cert and --tls-key, or a proxy.");
    const url = await listen(this.app, host, port);
    this.needs.server.consoleUrl = publicUrl ?? url;
    this.withdrawUrl = publishUrl(paths.url, url);
    const consoleLink = await this.consoleLink().catch((error: unknown) =>
      store.health.isRefusal(error) ? undefined : Promise.reject(error),
    );
    this.address = { url, consoleLink };
  }

  /** Makes another link like that of its `address`, which it must have. */
  consoleLink(): Promise<string> {
    const { origin } = new URL(this.needs.server.consoleUrl ?? "");
    return signInLink(this.needs.catalog, origin, ensureKeyFile(dataPaths(this.options.data).key));
  }

  /** Begins no more work, and gives what is executing `drainMs` to end. Requests are served until `close`. */
  stop(drainMs: number): void {
    this.withdrawUrl?.();
    this.needs.runs.stop(drainMs);
    this.stopping ??= Promise.all([this.needs.scheduler.stop(), this.stopFollowing?.()]);
  }

  async close(drainMs: number): Promise<void> {
    this.stop(drainMs);
    // Workers and agents hand in their results meanwhile.
    await this.needs.runs.drained();
    await Promise.all([this.stopping, closeServer(this.app)]);
    await this.needs.readers?.close();
    await this.needs.runs.close();
    await this.flushTraces?.();
  }
}
