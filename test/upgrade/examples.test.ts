import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startAgent } from "../agent/rig.ts";
import { baton, CLI, startProcess } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { buildRelease, cliOf, describeReleases } from "./releases.ts";
import { eventually } from "./site.ts";

describeReleases((release) => {
  function copyExamples() {
    const cwd = tempFolder();
    cpSync(join(buildRelease(release), "examples"), cwd, { recursive: true });
    return cwd;
  }

  /** Today's server on a job's folder, as the release's README has it. The commands are the release's too. */
  async function serveJob(name: string) {
    const [cwd, env] = [join(copyExamples(), name), { BATON_SECRET_DEPLOY: "swordfish" }];
    const server = await startServer({ cwd, env, args: ["--flows", "."] });
    const get = async (path: string) => (await server.request("GET", path)).body;
    return {
      server,
      cwd,
      node: (...args: string[]) => startProcess(process.execPath, args, { cwd, env }),
      async baton(...words: string[]) {
        const { code, stdout, stderr } = await baton(words, { cwd, cli: cliOf(buildRelease(release)) });
        expect(code, stderr).toBe(0);
        return stdout.trim();
      },
      reached: (id: string, task: string) =>
        eventually(async () => (await get(`/v1/runs/${id}`)).attempts.some((one) => one.task === task)),
      async ended() {
        const { id } = await eventually(async () => (await get(`/v1/runs?flow=${name}`))[0]);
        return get(`/v1/runs/${id}?waitMs=60000`);
      },
    };
  }

  test("each of its single files gives what it gave", async () => {
    const cwd = copyExamples();
    const files = readdirSync(cwd).filter((name) => /\.(yaml|json)$/.test(name));
    expect(files).toContain("hello.yaml");
    for (const file of files) {
      const [old, now] = await Promise.all(
        [cliOf(buildRelease(release)), CLI].map(async (cli) => {
          const { code, stdout } = await baton(["run", file, "--json"], { cwd, cli });
          const { status, output, attempts } = JSON.parse(stdout);
          return { file, code, status, output, path: attempts.map((one) => `${one.task} ${one.status}`).sort() };
        }),
      );
      expect(old).toMatchObject({ code: 0, status: "succeeded" });
      expect(now).toEqual(old);
    }
  });

  test("its jobs' cases pass", async () => {
    const cwd = copyExamples();
    const [old, now] = await Promise.all(
      [cliOf(buildRelease(release)), CLI].map(async (cli) =>
        JSON.parse((await baton(["test", ".", "--json"], { cwd, cli })).stdout),
      ),
    );
    expect(now.cases.filter(({ passed }) => !passed)).toEqual([]);
    expect(now.cases).toHaveLength(old.cases.length);
  });

  test("saga ships an order", async () => {
    const job = await serveJob("saga");
    const id = await job.baton("start", "saga", "--input", "order=A17", "--once", "A17");
    job.node("worker.js");
    await job.baton("signal", id, "picked_up");
    expect(await job.ended()).toMatchObject({ status: "succeeded", output: { receipt: `charge-${id}` } });
  });

  test("deploy releases a pushed commit", async () => {
    const job = await serveJob("deploy");
    await job.server.request("PUT", "/v1/secrets/registry_token", { value: "tok-4711" });
    const id = (await job.node("push.js", "abc").ended).stdout.trim();
    await job.reached(id, "sign_off");
    await job.baton("approve", id);
    await job.reached(id, "soak");
    await job.baton("resolve", id, "soak", "skip", "--reason", "Long enough");
    expect(await job.ended()).toMatchObject({ status: "succeeded" });
    expect(await job.baton("logs", id, "rollout")).toBe("rollout | rollout abc with the token ***");
  });

  test("etl loads a file", async () => {
    const job = await serveJob("etl");
    writeFiles(job.cwd, { "data/inbox/monday.csv": "id,amount\n1,5\n2,7\n" });
    expect(await job.ended()).toMatchObject({ status: "succeeded" });
    expect(readFileSync(join(job.cwd, "data/published/monday.csv"), "utf8")).toBe("1,5\n2,7\n");
  });

  test("restore polls until the database is back", async () => {
    const job = await serveJob("restore");
    const [api] = await job.node("api.js", "0", "429", "html", "ready").printed(/http:\S+(?=\n)/);
    await job.baton("signal", await job.baton("start", "restore", "--input", `api=${api}`), "check_now");
    const { attempts } = await job.ended();
    expect(attempts.map(({ task }) => task).join(" ")).toBe("request check check wait check announce");
  });

  test("backup backs up a host", async () => {
    const job = await serveJob("backup");
    await job.server.request("PUT", "/v1/secrets/backup_token", { value: "tok-4711" });
    await startAgent(job.server, "db1", { labels: { role: "db" }, env: { PATH: `${job.cwd}:${process.env.PATH}` } });
    await job.baton("backfill", "backup", "nightly", "--from", "2026-01-05");
    const { status, attempts } = await job.ended();
    expect([status, attempts.at(-1).task]).toEqual(["succeeded", "drop"]);
  });
});
