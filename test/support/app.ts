import { expect, onTestFinished } from "vitest";
import { build } from "../../scripts/build.js";
import { newKey } from "../../src/access/credentials.ts";
import type { Oidc } from "../../src/access/oidc.ts";
import { conductorExecutors, conductorInstaller, startConductor } from "../../src/conductor/install.ts";
import { DEFAULT_LIMITS, type Limits } from "../../src/expressions/limits.ts";
import { FlowDialect } from "../../src/flow/dialect.ts";
import { installFlows, withFlows } from "../../src/flow/install.ts";
import { openStoreAt } from "../../src/server/assemble-at.ts";
import { flowExecutors } from "../../src/server/executors.ts";
import type { Exposure } from "../../src/server/gate.ts";
import { createServer } from "../../src/server/server.ts";
import { assemble } from "../../src/service/assemble.ts";
import type { Executor } from "../../src/tasks/executor.ts";
import type { MailSettings } from "../../src/tasks/mail/send.ts";
import { FakeClock } from "./clock.ts";
import { type Defer, tempFolder } from "./folder.ts";

// Scripts run on threads, which load the built code.
await build();

interface AppOptions extends Partial<Exposure> {
  limits?: Partial<Limits>;
  db?: string;
  retentionMs?: number;
  auditRetentionMs?: number;
  approvesDefinitions?: boolean;
  oidc?: Oidc;
  hasConsole?: boolean;
  agentLeaseMs?: number;
  mail?: MailSettings;
  /** In place of the real ones of these names. */
  executors?: Record<string, Executor>;
  clock?: FakeClock;
  hasScheduler?: boolean;
  conductorModules?: string[];
  defer?: Defer;
}

/**
 * The whole server in this process, with no port. A fault that it logs fails the test. Its clock is fake, so a poll of
 * an empty queue is answered only once the clock moves, unless it is a batch poll with `timeout=0`.
 */
export async function openApp(options: AppOptions = {}) {
  const {
    db = ":memory:",
    clock = new FakeClock(),
    defer = onTestFinished,
    limits: changes,
    retentionMs,
    auditRetentionMs,
    approvesDefinitions,
    mail,
    executors: standIns,
    hasScheduler,
    conductorModules,
    secretsKey = "a key that is used only in tests",
    oldSecretsKey,
    ...exposure
  } = options;
  const limits = { ...DEFAULT_LIMITS, ...changes };
  const [warnings, errors]: [string[], unknown[]] = [[], []];
  const log = { info() {}, warn: (text: string) => warnings.push(text), error: (error: unknown) => errors.push(error) };
  const store = await openStoreAt(db);
  const executors = {
    ...flowExecutors(tempFolder({}, defer), limits, store.pipes, mail),
    ...conductorExecutors(limits),
    ...standIns,
  };
  const key = newKey();
  const needs = assemble({
    adminKey: key,
    store,
    secretsKey,
    oldSecretsKey,
    limits,
    executors,
    clock,
    retentionMs,
    auditRetentionMs,
    approvesDefinitions,
    onError: log.error,
  });
  const { runs: runtime } = needs;
  const scheduler = hasScheduler ? needs.scheduler : undefined;
  needs.install(scheduler ? installFlows : (each) => each.definitions.register(new FlowDialect(each)));
  needs.install(conductorInstaller({ conductorModules }));
  const { flows } = withFlows(needs);
  const app = createServer({ needs, flows, log, host: "127.0.0.1", ...exposure });
  await needs.open();
  await startConductor(needs);
  scheduler?.start();

  let closing: Promise<void> | undefined;
  function close() {
    runtime.stop();
    closing ??= Promise.all([scheduler?.stop(), app.close()]).then(() => runtime.close());
    return closing;
  }
  defer(async () => {
    await close();
    expect(errors).toEqual([]);
  });

  /** Sends the key, unless headers are given. A string is sent as it is, and anything else as JSON. */
  async function request(
    method: "GET" | "POST" | "PUT" | "DELETE",
    url: string,
    body?: unknown,
    headers: Record<string, string> = { authorization: `Bearer ${key}` },
  ) {
    const payload = typeof body === "string" ? body : JSON.stringify(body);
    const response = await app.inject({
      method,
      url,
      payload,
      headers: { "content-type": "application/json", ...headers },
    });
    const isJson = String(response.headers["content-type"]).includes("json") && response.body !== "";
    return { status: response.statusCode, text: response.body, body: isJson ? response.json() : undefined };
  }
  return { app, needs, runtime, clock, key, warnings, errors, request, close };
}
