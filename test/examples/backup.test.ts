import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, follow, startAgent, until } from "../agent/rig.ts";
import { startProxy } from "../store/proxy.ts";
import { tempFolder } from "../support/folder.ts";
import { serveJob } from "./job.ts";

const HOSTS = ["cut", "fine", "full", "killed"];

test("the nightly backup, on a night when all goes wrong and on one that is canceled", {
  timeout: 180_000,
}, async () => {
  const { server, cwd, baton, get } = await serveJob(
    "backup",
    { "parallel: 5": "parallel: 4" },
    { BATON_AGENT_LEASE: "8s" },
  );
  await server.request("PUT", "/v1/secrets/backup_token", { value: "tok-4711" });
  // Notes each step, and holds uploads back until the test lets them go.
  const tools = tempFolder({
    "backup-step": `#!/bin/sh
echo "$1" >> ../../steps
if [ "$1" = upload ]; then echo "uploading with $TOKEN"; ${until(`${cwd}/go`)}; fi
exec ${cwd}/backup-step "$1"`,
  });
  chmodSync(join(tools, "backup-step"), 0o755);
  const proxy = await startProxy(server.url);
  const env = { PATH: `${tools}:${process.env.PATH}` };
  const agents = await Promise.all(
    HOSTS.map((name) =>
      startAgent(server, name, { labels: { role: "db" }, env, via: name === "cut" ? proxy.url : server.url }),
    ),
  );
  const [cut, , full, killed] = agents;
  const steps = () =>
    agents.map(({ data }) => {
      const text = readFileSync(join(data, "steps"), { encoding: "utf8", flag: "a+" });
      rmSync(join(data, "steps"));
      return text.trim().replaceAll("\n", " ");
    });
  async function night(date) {
    const before = (await get("/v1/runs?flow=backup")).length;
    await baton("backfill", "backup", "nightly", "--from", date);
    const [{ id }] = await eventually(async () => {
      const runs = await get("/v1/runs?flow=backup");
      return runs.length > before && runs;
    });
    const run = follow(server, id);
    await run.logged(/(uploading with \*\*\*\n.*){4}/s);
    return run;
  }

  const bad = await night("2026-01-05");
  writeFileSync(join(full.data, "full"), "");
  await killed.kill();
  proxy.goDown();
  await server.kill();
  writeFileSync(join(cwd, "go"), "");
  await eventually(() => existsSync(join(cut.data, "backup")));
  await server.restart({ keepPort: true });
  proxy.isDown = false;
  const uploads = async () =>
    (await bad.get()).attempts.filter(({ task }) => task === "upload").sort((a, b) => a.item - b.item);
  await eventually(async () => (await uploads()).every(({ endedAt }) => endedAt));
  expect(await uploads()).toMatchObject([
    { agent: "cut", status: "succeeded" },
    { agent: "fine", status: "succeeded" },
    { agent: "full", status: "failed", cause: null, error: expect.stringContaining("No space left") },
    { agent: "killed", status: "failed", cause: "lost", error: expect.stringContaining("agent lost, outcome unknown") },
  ]);
  expect(await baton("why", bad.id)).toMatch(/drop.* for the agent killed/);
  await killed.start();
  expect((await bad.ended()).error).toContain("2 of 4 items failed");
  const [whole, failed] = ["snapshot upload verify drop", "snapshot upload drop"];
  expect(steps()).toEqual([whole, whole, failed, failed]);

  rmSync(join(full.data, "full"));
  await baton("retry", bad.id, "--failed");
  expect((await bad.ended()).status).toBe("succeeded");
  expect(steps()).toEqual(["", "", whole, whole]);

  rmSync(join(cwd, "go"));
  const halfway = await night("2026-01-06");
  expect((await halfway.act("cancel")).status).toBe("canceling");
  expect([(await halfway.ended()).status, steps(), await get("/v1/locks")]).toEqual([
    "canceled",
    Array(4).fill(failed),
    [],
  ]);
  expect(agents.filter(({ data }) => existsSync(join(data, "work", halfway.id, "snapshot")))).toEqual([]);
});
