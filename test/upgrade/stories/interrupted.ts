// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Conductor's expressions
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect } from "vitest";
import { writeFiles } from "../../support/folder.ts";
import { eventually, type Site, type Story } from "../site.ts";
import { sql } from "../tables.ts";
import { until } from "./agents.ts";
import { completed, task } from "./workflows.ts";

/** Answers nothing until the old server has gone. */
async function silentService(site: Site) {
  let isSilent = true;
  const service = createServer((_request, response) => isSilent || response.end("ok")).listen(0, "127.0.0.1");
  await once(service, "listening");
  site.defer(() => void service.close().closeAllConnections());
  site.whileDown.push(() => (isSilent = false));
  return { url: `http://127.0.0.1:${service.address().port}/`, called: once(service, "request") };
}

/** A task whose outcome is unknown fails as lost, and its retry does the work. */
async function lostOnce(site: Site, flow: string, settings: string, hasBegun: () => Promise<unknown> = async () => {}) {
  const run = await site.start(flow, `tasks: { t: { ${settings}, retry: { attempts: 2 } } }`);
  site.moving.add(run.id);
  await run.reached("t", "running");
  await hasBegun();
  return async () =>
    expect(await run.ended()).toMatchObject({
      status: "succeeded",
      attempts: [{ status: "failed", cause: "lost" }, { status: "succeeded" }],
    });
}

/** What the old server is doing at the moment at which it stops. */
export const INTERRUPTED: Record<string, Story> = {
  "a command is lost, and retried"(site) {
    site.whileDown.push(() => writeFiles(site.cwd, { "server-gone": "" }));
    return lostOnce(site, "commanding", `run: '${until(`${site.cwd}/server-gone`)}'`);
  },

  async "a request is lost, and retried"(site) {
    const { url, called } = await silentService(site);
    return lostOnce(site, "requesting", `http: "${url}"`, () => called);
  },

  "a query is lost, and retried"(site) {
    const file = join(site.cwd, "locked.db");
    const holder = new Sqlite(file).exec("CREATE TABLE t (n); BEGIN EXCLUSIVE");
    site.whileDown.push(() => holder.close());
    return lostOnce(site, "querying", `sql: { url: "sqlite:${file}", query: SELECT n FROM t }`);
  },

  async "a mail is lost, and retried"(site) {
    const check = await lostOnce(site, "mailing", "mail: { to: ops@example.com, subject: Hi, text: Hello }");
    return async () => {
      await check();
      expect(site.mails).toEqual([expect.stringContaining("Subject: Hi")]);
    };
  },

  async "timers that fell due during the upgrade fire"(site) {
    const sources = {
      dozing: "tasks: { t: { delay: 3s } }",
      expiring:
        "tasks: { t: { signal: never, timeout: 3s }, next: { script: return 1 } }\nedges: [{ from: t, on: failed, to: next }]",
    };
    for (const [flow, source] of Object.entries(sources)) await site.save(flow, source);
    await site.call("PUT", "/api/metadata/workflow", [
      { name: "pausing", tasks: [task("t", "WAIT", { duration: "3s" })] },
    ]);
    const ids: string[] = [];
    let dueAt: number;
    site.beforeStop.push(async () => {
      for (const flow of Object.keys(sources)) ids.push((await site.start(flow)).id);
      ids.push(await site.post("/api/workflow", { name: "pausing" }));
      for (const id of ids) site.moving.add(id);
      dueAt = Date.now() + 3000;
    });
    site.whileDown.push(() => eventually(() => Date.now() > dueAt));
    return async () => {
      const runs = await Promise.all(ids.map((id) => site.follow(id).ended()));
      expect(runs.map(({ status }) => status)).toEqual(["succeeded", "succeeded", "succeeded"]);
    };
  },

  async "a call that was not yet delivered starts its run"(site) {
    await site.save("callee", "triggers: { called: { workflow: {} } }\ntasks: { t: { script: return 1 } }");
    // A message is in the store only for a moment, unless the database refuses what it leads to.
    const [refuse, allow] =
      site.store === "SQLite"
        ? [
            "CREATE TRIGGER held BEFORE INSERT ON runs WHEN NEW.flow = 'callee' BEGIN SELECT RAISE(ABORT, 'held'); END",
            "DROP TRIGGER held",
          ]
        : ["ALTER TABLE runs ADD CONSTRAINT held CHECK (flow <> 'callee')", "ALTER TABLE runs DROP CONSTRAINT held"];
    await sql(site, refuse);
    site.whileDown.push(() => sql(site, allow));
    const run = await site.start("caller", "tasks: { t: { call: callee } }");
    site.moving.add(run.id).add((await run.reached("t")).child);
    return async () => expect(await run.ended()).toMatchObject({ status: "succeeded" });
  },

  async "a workflow's request is sent again"(site) {
    const { url, called } = await silentService(site);
    const tasks = [task("get", "HTTP", { http_request: { uri: url, method: "GET", readTimeOut: 300_000 } })];
    const run = await site.startWorkflow({ name: "fetching", tasks });
    site.moving.add(run.id);
    await called;
    return async () => expect((await completed(site, run)).output.response.body).toBe("ok");
  },

  async "scripts of both dialects run again"(site) {
    // The secret is a variable, which differs between the two servers.
    const run = await site.start(
      "computing",
      `tasks: { t: { script: "while (secrets.build === 'released'); return 1" } }`,
    );
    const build = "${workflow.secrets.build}";
    const expression = "(function () { while ($.build === 'released'); return 1; })()";
    const queryExpression = 'until(.build != "released"; .) | 1';
    const workflows = [
      await site.startWorkflow({ name: "inlining", tasks: [task("t", "INLINE", { build, expression })] }),
      await site.startWorkflow({
        name: "filtering",
        tasks: [task("t", "JSON_JQ_TRANSFORM", { build, queryExpression })],
      }),
    ];
    for (const { id } of [run, ...workflows]) site.moving.add(id);
    await run.reached("t", "running");
    return async () => {
      expect(await run.ended()).toMatchObject({ status: "succeeded" });
      for (const workflow of workflows) expect((await completed(site, workflow)).output.result).toBe(1);
    };
  },
};
