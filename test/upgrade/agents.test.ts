import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../support/folder.ts";
import { LACKS_NGINX, startNginx } from "../support/nginx.ts";
import { describeReleases } from "./releases.ts";
import { eventually, openSite, type Site } from "./site.ts";
import { until } from "./stories/agents.ts";

const SECRET = "correct-horse-battery";
const LARGE = `run: "head -c 2000000 /dev/zero | tr '\\\\0' x", parse: text, agent: db1`;

/** All that an agent does, with one that is enrolled as db1. */
async function tryEverything(site: Site) {
  const { cwd } = site;
  await site.call("PUT", "/v1/secrets/password", { value: SECRET });
  await site.save(
    "watching",
    `triggers: { landed: { file: { path: "${cwd}/inbox/*", stable: 1ms, agent: db1 } } }\ntasks: { t: { script: return 1 } }`,
  );
  const file = Buffer.alloc(1_500_000, "some rows\n");
  writeFiles(cwd, { "inbox/a.csv": "" });
  writeFileSync(join(cwd, "file"), file);
  const run = await site.start(
    "everything",
    `
tasks:
  talk:
    run: 'printf %s "$P" | cut -c -9 | tr -d "\\n"; sleep 0.3; printf %s "$P" | cut -c 10-; cat; echo "$BATON_RUN_ID"'
    env: { P: "\${{ secrets.password }}" }
    stdin: "é\\n"
    agent: db1
  large: { ${LARGE} }
  there: { copy: { from: ${cwd}/file, to: { agent: db1, path: copy } } }
  back: { copy: { from: { agent: db1, path: copy }, to: ${cwd}/back } }
  slow: { run: sleep 60, timeout: 1s, agent: db1 }
  broken: { run: exit 3, agent: db1 }
  endless: { run: echo begun; sleep 60, agent: db1 }
edges:
  - talk -> large -> there -> back -> slow
  - { from: slow, on: failed, to: broken }
  - { from: broken, on: failed, to: endless }`,
  );
  await run.reached("endless", "running");
  await run.act("cancel");
  const { status, attempts } = await run.ended();
  const attempt = Object.fromEntries(attempts.map((one) => [one.task, one]));
  expect(status).toBe("canceled");
  expect(attempt).toMatchObject({
    slow: { status: "failed", cause: "timeout" },
    broken: { status: "failed", error: expect.stringContaining("3") },
    endless: { status: "canceled" },
  });
  expect(attempt.large.output.length).toBe(2_000_000);
  expect((await run.log()).slice(0, 43)).toBe(`***\né\n${run.id}\n`);
  expect(readFileSync(join(cwd, "back")).equals(file)).toBe(true);
  await eventually(async () => (await site.get("/v1/runs?flow=watching")).length === 1);
}

describeReleases((release) => {
  const open = () => openSite(release, "SQLite", onTestFinished);

  test("its agent enrols with today's server, and does all that an agent does", async () => {
    const site = await open();
    await site.upgrade("SIGTERM");
    await site.agent("db1", "released", await site.invite("db1"));
    await tryEverything(site);
    const run = await site.start("files", "tasks: { t: { run: touch a, output_files: [a], agent: db1 } }");
    expect((await run.ended()).error).toMatch(/cannot run "a task with files". Upgrade it/);
  });

  test("today's agent enrols with its server, and does all that an agent does", async () => {
    const site = await open();
    await site.agent("db1", "current", await site.invite("db1"));
    await tryEverything(site);
  });

  test.each(["released", "current"] as const)(
    "an agent of the %s build keeps a result while its server is upgraded",
    async (build) => {
      const site = await open();
      const agent = await site.agent("db1", build, await site.invite("db1"));
      const command = `echo once >>${site.cwd}/times; echo before; ${until(`${site.cwd}/go`)}; echo during; echo 7 >$BATON_OUTPUT`;
      const run = await site.start(
        "spanning",
        `tasks: { t: { run: '${command}', agent: db1, retry: { attempts: 2 } } }`,
      );
      await eventually(run.log);
      site.whileDown.push(async () => {
        writeFiles(site.cwd, { go: "" });
        await agent.printed(/keeps trying/);
      });
      await site.upgrade("SIGTERM");
      expect((await run.ended()).attempts).toMatchObject([{ status: "succeeded", output: 7 }]);
      expect([await run.log(), readFileSync(join(site.cwd, "times"), "utf8")]).toEqual(["before\nduring\n", "once\n"]);
    },
  );

  test("today's agent ends what its agent left running, and the task is retried", async () => {
    const site = await open();
    const old = await site.agent("db1", "released", await site.invite("db1"));
    const command = `[ -e pid ] && ! ps -o stat= -p $(cat pid) | grep -qv Z || { echo $$ >pid; echo begun; sleep 100; exit 1; }`;
    const run = await site.start("left", `tasks: { t: { run: '${command}', agent: db1, retry: { attempts: 2 } } }`);
    await eventually(run.log);
    old.child.kill("SIGKILL");
    await site.upgrade("SIGTERM");
    await site.agent("db1", "current");
    expect((await run.ended()).attempts).toMatchObject([{ cause: "lost" }, { status: "succeeded" }]);
  });

  describe.skipIf(LACKS_NGINX || release !== "0.1.0")("behind nginx", () => {
    test("today's agent says to upgrade a server that takes no result in parts", async () => {
      const site = await open();
      await site.agent("db1", "current", await site.invite("db1"), (await startNginx(site.server.url)).url);
      const run = await site.start("large", `tasks: { t: { ${LARGE} } }`);
      expect((await run.ended()).error).toContain("upgrade the server");
    });
  });
});
