import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../support/folder.ts";
import { isAlive } from "../support/processes.ts";
import { startServer } from "../support/server.ts";
import { enrolByHand, eventually, follow, startAgent, startFlow, until } from "./rig.ts";

const ALLOW = ["--allow-user", "nobody", "--allow-user", "daemon", "--allow-user", "no-such-user"];
const outputsOf = ({ attempts }) =>
  Object.fromEntries(attempts.map(({ task, output, error }) => [task, error ?? output]));

async function startAllowing(server, options = {}) {
  const agent = await startAgent(server, "one", { args: ALLOW, ...options });
  const work = realpathSync(join(agent.data, "work"));
  onTestFinished(() => rmSync(work, { recursive: true, force: true }));
  return { ...agent, work };
}

test("a user is refused on the server, and by an agent that does not allow it or is too old", async () => {
  const server = await startServer();
  const onServer = await server.request("POST", "/v1/flows", {
    file: "f.yaml",
    source: "tasks: { t: { run: id, user: nobody } }",
  });
  expect(onServer.body.message).toContain("Only an agent runs a command as another user");

  await startAgent(server, "plain", { labels: { role: "any" } });
  for (const agent of ["plain", "{ role: any }"]) {
    const run = await startFlow(server, `tasks: { t: { run: id, agent: ${agent}, user: nobody } }`);
    expect((await run.ended()).error).toContain('does not allow the user "nobody". Start it with --allow-user nobody');
  }

  const askForOrders = await enrolByHand(server, "old");
  await startFlow(server, "tasks: { t: { run: id, agent: old, user: nobody } }");
  const { start } = await askForOrders({
    instance: "i",
    isFirst: true,
    host: "h",
    slots: 1,
    free: { command: 1 },
    holding: [],
  });
  expect(start).toMatchObject([{ executor: "a task with a user" }]);
});

describe.skipIf(process.getuid() !== 0 && !process.env.CI)("as root", () => {
  test("users share their run's folder and files, and reach nothing else", async () => {
    const server = await startServer();
    await startAgent(server, "other", { labels: { role: "any" } });
    const agent = await startAllowing(server, { labels: { role: "any" }, env: { ROOTS_OWN: "kept" } });
    const earlier = await startFlow(
      server,
      "tasks: { t: { run: echo private >f, agent: one, user: nobody } }",
      "earlier",
    );
    expect((await earlier.ended()).status).toBe("succeeded");
    const folder = tempFolder({
      "bin/hello.sh": "#!/bin/sh\necho hello",
      "f.yaml": `files: [bin/hello.sh]
tasks:
  g:
    group:
      agent: { role: any }
      tasks:
        first: { run: "mkdir d; umask 77; echo root >d/list" }
        who: { run: 'id; echo $HOME $USER $LOGNAME $ROOTS_OWN', user: nobody, parse: lines }
        make: { run: '"$BATON_FILES_DIR/bin/hello.sh" >made; echo nobody >>d/list; echo [1] >$BATON_OUTPUT', user: nobody, output_files: made }
        use: { run: 'echo daemon >>d/list; cat in/put -', stdin: there, user: daemon, input_files: { in/put: "\${{ tasks.make.files.made }}" }, parse: lines }
        barred: { run: 'cat ${agent.data}/agent.json || cat ../${earlier.id}/f || ls .. || ls ../cache || echo none', user: nobody, parse: text }
        last: { run: cat d/list, parse: lines }`,
    });
    chmodSync(join(folder, "bin/hello.sh"), 0o755);
    await server.baton("apply", join(folder, "f.yaml"));
    const run = follow(server, (await server.request("POST", "/v1/runs", { flow: "f" })).body.id);
    const said = (command) => execFileSync("sh", ["-c", command], { encoding: "utf8" }).trim();
    expect(outputsOf(await run.ended())).toMatchObject({
      who: [said("id nobody"), `${said("echo ~nobody")} nobody nobody`],
      make: [1],
      use: ["hello", "there"],
      barred: "none",
      last: ["root", "nobody", "daemon"],
    });

    const closed = tempFolder({ "inner/secret": "secret" });
    const failures = [
      ["{ run: id, agent: one, user: no-such-user }", 'There is no user "no-such-user"'],
      ["{ run: id, agent: one, user: root }", 'does not allow the user "root"'],
      ["{ run: [/nowhere], agent: one, user: nobody }", 'The program "/nowhere" was not found'],
      ["{ run: kill -KILL $$, agent: one, user: nobody }", "was ended by SIGKILL"],
      [`{ run: cat secret, cwd: ${closed}/inner, agent: one, user: nobody }`, "could not start as nobody: EACCES"],
      [`{ run: ln -s ${closed}/inner/secret out, output_files: out, agent: one, user: nobody }`, "A link leads"],
      [`{ run: ln -sf ${closed}/inner/secret $BATON_OUTPUT, agent: one, user: nobody }`, "Permission denied"],
    ];
    const planting = `{ run: echo x >x; ln -s ${closed}/inner link, output_files: x, agent: one, user: nobody }\n  u: `;
    const into = 'input_files: { link/secret: "${{ tasks.t.files.x }}" }';
    failures.push(
      [`${planting}{ run: cat secret, cwd: link, agent: one }`, "A link leads"],
      [`${planting}{ run: id, agent: one, user: nobody, ${into} }`, "Permission denied"],
      [`${planting}{ run: id, agent: one, ${into} }`, "A link leads"],
      [`${planting}{ copy: { from: { agent: one, path: link/secret }, to: ${folder}/ } }`, "A link leads"],
      [`${planting}{ copy: { from: ${folder}/f.yaml, to: { agent: one, path: link/ } } }`, "A link leads"],
    );
    const rootsLink = await startFlow(
      server,
      `tasks:
  t: { run: ln -s ${closed}/inner link, agent: one }
  u: { run: id, agent: one, user: nobody }
  v: { run: cat secret, cwd: link, agent: one }`,
    );
    expect((await rootsLink.ended()).status).toBe("succeeded");
    for (const [task, error] of failures)
      expect((await (await startFlow(server, `tasks:\n  t: ${task}`)).ended()).error, task).toContain(error);
    expect(readFileSync(join(closed, "inner/secret"), "utf8")).toBe("secret");
  });

  test("one user's commands go side by side, and others take turns, in a data folder that users can reach", async () => {
    const [server, above] = [await startServer(), tempFolder()];
    chmodSync(above, 0o755);
    const data = join(above, "data");
    await startAgent(server, "one", { args: [...ALLOW, "--data", data] });
    const run = await startFlow(
      server,
      `tasks:
  fork: { split: {} }
  a: { run: "touch a; ${until("b")}; pwd", agent: one, user: nobody, parse: text }
  b: { run: "touch b; ${until("a")}; cat ${data}/agent.json || echo barred", agent: one, user: nobody, parse: text }
  c: { run: "touch c; id -un", agent: one, user: daemon, parse: text }
edges: [fork -> a, fork -> b, fork -> c]`,
    );
    expect(outputsOf(await run.ended())).toMatchObject({ a: join(data, "work", run.id), b: "barred", c: "daemon" });
  });

  test("a cancel, a timeout, a restart of the agent and an erase reach another user's command and files", async () => {
    const server = await startServer();
    const agent = await startAllowing(server);
    expect(agent.work).toMatch(/\/var\/lib\/baton-work-/);
    const flow = `tasks: { t: { run: "trap 'echo told; exit' TERM; echo pid $$; sleep 60 & wait", agent: one, user: nobody } }`;
    const canceled = await startFlow(server, flow);
    const [, first] = await canceled.logged(/pid (\d+)/);
    await canceled.act("cancel");
    expect([(await canceled.ended()).status, await canceled.log(), await isAlive(Number(first))]).toEqual([
      "canceled",
      expect.stringContaining("told"),
      false,
    ]);

    const deaf = `{ run: "trap '' TERM; echo pid $$; sleep 60", agent: one, user: nobody, timeout: 2s, grace: 100ms }`;
    const late = await startFlow(server, `tasks: { t: ${deaf} }`, "late");
    const [, slow] = await late.logged(/pid (\d+)/);
    expect([(await late.ended()).attempts[0].cause, await isAlive(Number(slow))]).toEqual(["timeout", false]);

    const lost = await startFlow(server, flow);
    const [, second] = await lost.logged(/pid (\d+)/);
    await agent.kill();
    await agent.start();
    expect([(await lost.ended()).attempts[0].cause, await isAlive(Number(second))]).toEqual(["lost", false]);
    await server.baton("erase", lost.id, "--yes");
    await eventually(() => !existsSync(join(agent.work, lost.id)));
  });
});
