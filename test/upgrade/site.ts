import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";
import { vi } from "vitest";
import { startBaton } from "../support/cli.ts";
import { type StoreName, storeArgs } from "../support/databases.ts";
import { type Defer, tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { buildRelease, cliOf, type Release } from "./releases.ts";

export type Site = Awaited<ReturnType<typeof openSite>>;

/** Leaves something in the store through the released server, and gives the check that it goes on after the upgrade. */
export type Story = (site: Site) => Promise<() => Promise<void>>;

export const eventually = <T>(look: () => T | Promise<T>) => vi.waitUntil(look, { timeout: 60_000, interval: 100 });

/** A mail server that accepts no sender until `opens` resolves. */
async function openSlowSmtp(opens: Promise<void>, defer: Defer) {
  const mails: string[] = [];
  const server = new SMTPServer({
    disabledCommands: ["STARTTLS", "AUTH"],
    disableReverseLookup: true,
    socketTimeout: 300_000,
    closeTimeout: 1,
    onMailFrom: (_address, _session, done) => opens.then(() => done()),
    onData: async (stream, _session, done) => {
      mails.push(await text(stream));
      done();
    },
  }).on("error", () => {});
  const listener = server.listen(0, "127.0.0.1");
  await once(listener, "listening");
  defer(() => new Promise((resolve) => server.close(resolve)));
  return { mails, smtpUrl: `smtp://127.0.0.1:${listener.address().port}` };
}

/** An install of a release: its folder, its store, and a server that can be replaced with today's. */
export async function openSite(release: Release, store: StoreName, defer: Defer) {
  const cli = cliOf(buildRelease(release));
  const cwd = tempFolder({ "flows/.keep": "", "secrets.key": "0123456789abcdef".repeat(4) }, defer);
  const db = await storeArgs(store, defer);
  // On SQLite the key is the one that a server makes for itself.
  const shared = db.length > 0 ? [...db, "--secrets-key", "secrets.key"] : [];
  const args = [...shared, "--flows", "flows", "--limit", "script-ms=120000"];
  const whileDown: (() => unknown)[] = [];
  const { mails, smtpUrl } = await openSlowSmtp(new Promise((resolve) => whileDown.push(resolve)), defer);
  const env = { BATON_SMTP_URL: smtpUrl, BATON_MAIL_FROM: "baton@example.com" };
  const serve = (more: string[], build: string | undefined) =>
    startServer({
      cwd,
      defer,
      cli: build,
      args: [...args, ...more],
      env: { ...env, BATON_SECRET_BUILD: build ? "released" : "upgraded" },
    });

  async function call(method: string, path: string, body?: unknown) {
    const answer = await site.server.request(method, path, body);
    if (answer.status >= 300) throw new Error(`${method} ${path} gave ${answer.status}: ${answer.text}`);
    return answer.body ?? answer.text;
  }
  const get = (path: string) => call("GET", path);
  const post = (path: string, body: unknown = {}) => call("POST", path, body);
  const save = (name: string, source: string) => post("/v1/flows", { file: `${name}.yaml`, source });

  function follow(id: string) {
    const attempts = async (task: string) => (await get(`/v1/runs/${id}`)).attempts.filter((one) => one.task === task);
    return {
      id,
      attempts,
      act: (verb: string, body?: unknown) => post(`/v1/runs/${id}/${verb}`, body),
      ended: () => get(`/v1/runs/${id}?waitMs=60000`),
      log: async () => (await get(`/v1/runs/${id}/logs`)).entries.map(({ text }) => text).join(""),
      /** Waits until the task has an attempt, in this status if one is given. */
      reached: (task: string, status?: string) =>
        eventually(async () => (await attempts(task)).find((one) => one.status === (status ?? one.status))),
    };
  }

  const site = {
    release,
    store,
    cwd,
    defer,
    mails,
    db: db[1] ?? join(cwd, ".baton/baton.db"),
    server: await serve([], cli),
    secondData: join(cwd, "second"),
    /** Work for the old server's last moment. */
    beforeStop: [] as (() => unknown)[],
    /** Work for the moment between the old server's end and the new one's start. */
    whileDown,
    /** Runs that go on by themselves as soon as a server starts, so that no two looks at them agree. */
    moving: new Set<string>(),
    call,
    get,
    post,
    save,
    follow,

    /** Starts the release again, on the same port. */
    async restart(more: string[] = []) {
      await site.server.kill("SIGTERM");
      site.server = await serve([...more, "--port", new URL(site.server.url).port], cli);
    },

    async upgrade(signal: NodeJS.Signals) {
      for (const work of site.beforeStop) await work();
      await site.server.kill(signal);
      for (const work of site.whileDown) await work();
      // The servers of a cluster start together, and only one may migrate.
      [site.server] = await Promise.all([
        serve(["--port", new URL(site.server.url).port], undefined),
        db.length > 0 && serve(["--data", site.secondData], undefined),
      ]);
    },

    /** Saves the flow if its text is given, and starts it. */
    async start(flow: string, source?: string, request = {}) {
      if (source) await save(flow, source);
      return follow((await post("/v1/runs", { flow, ...request })).id);
    },

    /** Saves a definition of Conductor's, and starts it. */
    async startWorkflow(definition: { name: string; [key: string]: unknown }, request = {}) {
      await call("PUT", "/api/metadata/workflow", [definition]);
      return follow(await post("/api/workflow", { name: definition.name, ...request }));
    },

    /** Claims a task as a worker does. */
    claim: (queue: string, query = "") =>
      eventually(async () => (await get(`/api/tasks/poll/batch/${queue}?workerid=ann&timeout=500${query}`))[0]),

    answer: ({ taskId, workflowInstanceId }, outputData = {}, status = "COMPLETED") =>
      post("/api/tasks", { taskId, workflowInstanceId, workerId: "ann", status, outputData }),

    /** Claims a task and answers it. Gives its input. */
    async work(queue: string, output = {}, status?: string) {
      const task = await site.claim(queue);
      await site.answer(task, output, status);
      return task.inputData;
    },

    /** Starts an agent of the release, or of today's build. It enrols at its first start. */
    async agent(name: string, build: "released" | "current", token?: string, via: string = site.server.url) {
      const words = ["agent", "--server", via, "--data", name, "--drain", "0s"];
      const agent = startBaton(token ? [...words, "--token", token] : words, {
        cwd,
        defer,
        cli: build === "released" ? cli : undefined,
      });
      await agent.printed(/is connected/);
      return agent;
    },

    invite: async (name: string, labels = {}) => (await post("/v1/agents/tokens", { name, labels })).token,

    /** Calls a route with other headers than the admin's. */
    fetch: (path: string, headers: Record<string, string>, body?: string) =>
      fetch(site.server.url + path, { method: body === undefined ? "GET" : "POST", headers, body }),
  };
  return site;
}
