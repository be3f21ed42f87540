import { expect, test, vi } from "vitest";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { bearer, openGuarded, workflow } from "./rig.ts";

/** Their clocks stand still, so no heartbeat tells one what the other has done. */
async function twoServers(database, options = {}) {
  const db = await newDatabase(database);
  const [one, two] = [await openGuarded({ db }), await openGuarded({ db, ...options })];
  const { key } = await one.as("ada", "operator");
  return { db, one, two, key, wholeReads: vi.spyOn(two.needs.server.store, "readCatalog") };
}

async function signIn({ app }, payload) {
  const { statusCode, cookies } = await app.inject({ method: "POST", url: "/v1/session", payload });
  return statusCode === 200 ? { cookie: `baton_session=${cookies[0].value}` } : statusCode;
}

const statusOn = async (server, headers) => (await server.request("GET", "/v1/session", undefined, headers)).status;

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (database) => {
  test("sign-ins, links, sign-outs and revocations hold on both at once, and neither reads the whole catalog", async () => {
    const { one, two, key, wholeReads } = await twoServers(database);
    const byKey = await signIn(one, { key });
    expect(await statusOn(two, byKey)).toBe(200);

    const ticket = (await one.request("POST", "/v1/session/links", undefined, bearer(key))).body.url.split("#")[1];
    const byLink = await signIn(two, { ticket });
    expect(await statusOn(one, byLink)).toBe(200);
    expect(await signIn(one, { ticket })).toBe(401);

    await one.request("DELETE", "/v1/session", undefined, byKey);
    expect([await statusOn(two, byKey), await statusOn(two, byLink)]).toEqual([401, 200]);

    await one.request("POST", "/v1/keys/revoke", { name: "ada" });
    expect(await statusOn(two, byLink)).toBe(401);
    expect(wholeReads).not.toHaveBeenCalled();
  });

  test("an assistant's messages may go to either, and its revoked key stops on both at once", async () => {
    const { one, two, key } = await twoServers(database);
    await one.apply("job", "tasks: { wait: { signal: go } }");
    const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "flow_job" } };
    const start = () => two.request("POST", "/mcp", message, bearer(key));
    expect(JSON.parse((await start()).body.result.content[0].text).status).toBe("running");
    expect((await one.request("GET", "/v1/audit?by=ada")).body).toMatchObject([{ action: "run.start", via: "MCP" }]);

    await one.request("POST", "/v1/keys/revoke", { name: "ada" });
    expect((await start()).status).toBe(401);
  });

  test("a server reads the whole catalog only if some edits are no longer on record", async () => {
    const { db, one, two, wholeReads } = await twoServers(database);
    const names = async () => (await two.request("GET", "/api/metadata/workflow/names")).body;
    await one.request("PUT", "/api/metadata/workflow", [workflow("a"), workflow("b")]);
    await one.needs.catalog.edit(() => {});
    await one.request("DELETE", "/api/metadata/workflow/a/1");
    expect(await names()).toEqual(["b"]);
    expect(wholeReads).not.toHaveBeenCalled();

    await one.request("DELETE", "/api/metadata/workflow/b/1");
    await queryAt(db, "DELETE FROM catalog_edits");
    await one.request("POST", "/api/metadata/workflow", workflow("c"));
    expect(await names()).toEqual(["c"]);
    expect(wholeReads).toHaveBeenCalledOnce();
  });

  test("a start of a workflow that the other server saved reads the catalog once", async () => {
    const { one, two } = await twoServers(database);
    const refreshes = vi.spyOn(two.needs.catalog, "refresh");
    await one.request("PUT", "/api/metadata/workflow", [workflow("a")]);
    expect((await two.request("POST", "/v1/runs", { flow: "a" })).body.flow).toBe("a");
    expect(refreshes).toHaveBeenCalledOnce();
  });

  test("a definition that comes with a start is checked against the task definitions that the other saved", async () => {
    const { one, two } = await twoServers(database, { hasScheduler: true });
    const inputTemplate = { http_request: {} };
    for (const [index, path] of ["/api/workflow", "/api/workflow/test", "/api/scheduler/schedules"].entries()) {
      const name = `fetch${index}`;
      await one.request("POST", "/api/metadata/taskdefs", [{ name, inputTemplate }]);
      // The HTTP task is valid only by its task definition, and the WAIT keeps it from running.
      const tasks = [
        { name: "hold", taskReferenceName: "hold", type: "WAIT" },
        { name, taskReferenceName: name, type: "HTTP" },
      ];
      const start = { name: "b", workflowDef: { name: "b", tasks } };
      const schedule = { name: "s", cronExpression: "0 0 0 1 1 *", paused: true, startWorkflowRequest: start };
      const { status, text } = await two.request("POST", path, path.includes("scheduler") ? schedule : start);
      expect(status, text).toBe(200);
    }
  });
});
