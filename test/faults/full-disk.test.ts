import { execFileSync, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { eventually, startFlow, until } from "../agent/rig.ts";
import { ownDatabase } from "../store/own-database.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { isAlive } from "../support/processes.ts";
import { startServer } from "../support/server.ts";
import { start as execute } from "../tasks/context.ts";

const PATIENT = { timeout: 60_000, interval: 200 };
const FLOW = "name: relay\ntasks:\n  hold: { delay: 3s }\n  then: { run: echo done }\nedges: [hold -> then]\n";
const WORKFLOW = { name: "line", tasks: [{ name: "step", taskReferenceName: "step" }] };
const MAY_MOUNT = spawnSync("unshare", ["--mount", "mount", "-t", "tmpfs", "tmpfs", "/mnt"]).status === 0;

/** A folder on a small disk of its own. */
function smallDisk() {
  const folder = tempFolder();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", folder]));
  const filler = join(folder, "filler");
  return {
    folder,
    fill: () => expect(() => writeFileSync(filler, Buffer.alloc(9 << 20), { flag: "a" })).toThrow("ENOSPC"),
    free: () => rmSync(filler),
  };
}

/** A server with a run of each dialect under way, and what to ask of it in an outage and after. */
async function busyServer({ cwd, args = [] }) {
  const server = await startServer({ cwd, args: [...args, "--flows", tempFolder({ "relay.yaml": FLOW })] });
  const start = () => server.request("POST", "/api/workflow", { name: "line" });
  const health = async () => {
    const { status, body } = await server.request("GET", "/health");
    return `${status} ${body.healthResults.map(({ errorMessage }) => errorMessage)}`.trim();
  };
  await server.request("PUT", "/api/metadata/workflow", [WORKFLOW]);
  const workflow = (await start()).text;
  const { id } = (await server.request("POST", "/v1/runs", { flow: "relay" })).body;
  expect(await health()).toBe("200");
  return {
    server,
    start,
    async expectOutage(cause) {
      await expect.poll(health, PATIENT).toMatch(new RegExp(`^503 .*(${cause})`));
      const ofRun = ["", "/logs", "/why", "/history"].map((part) => `/v1/runs/${id}${part}`);
      for (const path of [
        "/v1/flows",
        "/v1/runs",
        "/v1/approvals",
        "/v1/locks",
        ...ofRun,
        `/api/workflow/${workflow}`,
        "/api/workflow/search",
        "/api/tasks/search",
      ])
        expect([path, (await server.request("GET", path)).status]).toEqual([path, 200]);
    },
    async expectRecovery() {
      await expect.poll(health, PATIENT).toBe("200");
      await expect
        .poll(async () => (await server.request("GET", `/v1/runs/${id}`)).body.status, PATIENT)
        .toBe("succeeded");
      expect((await start()).status).toBe(200);
    },
  };
}

describe.skipIf(!MAY_MOUNT && !process.env.CI)("with the disk full", () => {
  test.each(["SIGTERM", "SIGKILL"])(
    "a server on SQLite says so, starts after %s, serves reads, and goes on",
    async (signal) => {
      const disk = smallDisk();
      const { server, start, expectOutage, expectRecovery } = await busyServer({ cwd: disk.folder });
      if (signal === "SIGKILL") {
        disk.fill();
        await expectOutage("is full");
      }
      await server.kill(signal);
      disk.fill();
      await server.restart();
      await expectOutage("is full");
      const refusal = { status: 503, text: expect.stringContaining("is full") };
      await expect.poll(start, PATIENT).toMatchObject(refusal);

      disk.free();
      await expectRecovery();
      const copy = join(tempFolder(), "copy.db");
      for (const command of [["backup", copy], ["runs"]])
        await expect.poll(async () => (await server.baton(...command)).code, PATIENT).toBe(0);
    },
  );

  test("a command that ends keeps its result, and one that overruns is stopped on time", async () => {
    const [disk, folder] = [smallDisk(), tempFolder()];
    const server = await startServer({ cwd: disk.folder });
    const [go, paid] = [join(folder, "go"), join(folder, "paid")];
    const pay = `run: 'echo begun; ${until(go)}; echo paid >> ${paid}', timeout: 8s, retry: { attempts: 2 }`;
    const paying = await startFlow(server, `tasks: { a: { ${pay} } }`, "paying");
    const hanging = await startFlow(server, "tasks: { a: { run: 'echo pid $$; exec sleep 600', timeout: 10s } }");
    const [[, pid]] = await Promise.all([hanging.logged(/pid (\d+)/), paying.logged(/begun/)]);
    disk.fill();
    // SQLite's log may still have room.
    await eventually(
      async () => (await server.request("POST", "/v1/keys", { name: randomUUID(), roles: ["viewer"] })).status === 503,
    );
    writeFileSync(go, "");
    await eventually(() => !isAlive(pid));
    expect((await paying.get()).status).toBe("running");

    disk.free();
    expect(await hanging.ended()).toMatchObject({ status: "failed", cause: "timeout" });
    expect((await paying.ended()).attempts).toMatchObject([{ status: "succeeded" }]);
    expect(readFileSync(paid, "utf8")).toBe("paid\n");
  });

  test("a command waits for room for its folder", async () => {
    const { folder } = smallDisk();
    execFileSync("mount", ["-o", "remount,nr_inodes=1", folder]);
    const executor = commandExecutor({ workDir: folder, limits: DEFAULT_LIMITS });
    const [waiting, stopped] = [1, 2].map(() => execute(executor, { run: "echo done", parse: "text", graceMs: 0 }));
    stopped.abort.abort();
    expect((await stopped.outcome).error).toContain("ENOSPC");
    execFileSync("mount", ["-o", "remount,nr_inodes=100", folder]);
    expect(await waiting.outcome).toMatchObject({ status: "succeeded", output: "done" });
  });

  describeDatabases(["PostgreSQL", "MySQL"], (name) => {
    test("a server whose data folder alone is full says so, and starts", async () => {
      const disk = smallDisk();
      const args = ["--db", await newDatabase(name)];
      const { server, expectOutage, expectRecovery } = await busyServer({ cwd: disk.folder, args });
      await server.kill("SIGTERM");
      disk.fill();
      await server.restart();
      await expectOutage("data folder is full");
      disk.free();
      await expectRecovery();
    });
  });

  describeDatabases(["PostgreSQL"], (name) => {
    test("a database that has no room, but takes heartbeats, is not called healthy", async () => {
      const [disk, url] = [smallDisk(), await ownDatabase(name)];
      execFileSync("chown", ["nobody", disk.folder]);
      await queryAt(url, `CREATE TABLESPACE small LOCATION '${disk.folder}'`);
      const args = ["--db", `${url}?options=-cdefault_tablespace%3Dsmall`];
      const { server, expectOutage, expectRecovery } = await busyServer({ args });
      disk.fill();
      const large = { name: "line", input: { text: Array.from({ length: 50_000 }, (_, n) => Math.sin(n)).join() } };
      expect((await server.request("POST", "/api/workflow", large)).status).toBe(503);
      await expectOutage("No space left");
      disk.free();
      await expectRecovery();
    });
  });
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("on a database that is read-only, a server says so, starts, serves reads, and goes on", async () => {
    const url = await ownDatabase(name);
    async function setReadOnly(value) {
      if (name === "MySQL") return queryAt(url, `SET GLOBAL super_read_only = ${value}, GLOBAL read_only = ${value}`);
      await queryAt(url, `ALTER SYSTEM SET default_transaction_read_only = ${value}`);
      await queryAt(url, "SELECT pg_reload_conf()");
    }
    await queryAt(url, "CREATE DATABASE baton");
    const { server, start, expectOutage, expectRecovery } = await busyServer({
      args: ["--db", new URL("/baton", url).href],
    });
    await setReadOnly("ON");
    await expectOutage("read-only");
    await server.restart();
    await expectOutage("read-only");
    expect((await start()).status).toBe(503);
    await setReadOnly("OFF");
    await expectRecovery();
  });
});
