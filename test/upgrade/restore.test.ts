import { expect, test } from "vitest";
import { eventually, startFlow } from "../agent/rig.ts";
import { baton } from "../support/cli.ts";
import { startServer } from "../support/server.ts";
import { buildRelease, cliOf, describeReleases } from "./releases.ts";

describeReleases((release) => {
  test("its backup is restored, and its runs are erased with their alerts", async () => {
    const cli = cliOf(buildRelease(release));
    const old = await startServer({ cli });
    const source = "inputs: { alert: {} }\ntriggers: { called: { workflow: {} } }\ntasks: { a: { set: { x: 1 } } }";
    await old.request("POST", "/v1/flows", { file: "pager.yaml", source });
    const { id } = await startFlow(old, "alerts: { page: { call: pager } }\ntasks: { a: { fail: No } }");
    await eventually(async () => (await old.request("GET", "/v1/runs?status=succeeded")).body.length === 2);
    await old.request("POST", "/v1/keys", { name: "gone", roles: ["viewer"] });
    expect((await baton(["backup", "copy.db"], { cwd: old.cwd, cli })).code).toBe(0);
    await old.request("POST", "/v1/keys/revoke", { name: "gone" });
    await old.kill();
    expect((await old.baton("restore", "copy.db")).stdout).toContain("stay revoked: gone.");
    const server = await startServer({ cwd: old.cwd });
    expect((await server.request("POST", `/v1/runs/${id}/erase`, {})).body).toMatchObject({ others: 2, done: true });
    expect((await server.request("GET", "/v1/runs")).body).toEqual([]);
  });
});
