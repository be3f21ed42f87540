import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startBaton } from "../support/cli.ts";
import { describeDatabases, storeArgs } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const RED = `
tasks:
  own: { run: echo "$HOST_NAME" | tee made.txt, agent: db1 }
  move: { copy: { from: { agent: db1, path: made.txt }, to: { agent: build, path: moved.txt } } }
  shared: { run: cat moved.txt; echo "$HOST_NAME", agent: build, parse: lines }
  ask: { call: blue/work }
outputs: { shared: "\${{ tasks.shared.output }}", theirs: "\${{ tasks.ask.output.at }}" }`;
const BLUE = `
triggers: { called: { workflow: { from: [red] } } }
tasks: { own: { run: echo "$HOST_NAME", agent: db1, parse: lines } }
outputs: { at: "\${{ tasks.own.output }}" }`;

describeDatabases(["MySQL"], (name) => {
  test("two teams use their own and a shared agent through two servers", async () => {
    const args = await storeArgs(name);
    const [first, second] = [await startServer({ args }), await startServer({ args })];
    for (const team of ["red", "blue"]) await first.request("POST", "/v1/namespaces", { name: team });
    async function startAgent(name, host, ...namespaces) {
      const { stdout } = await first.baton(
        "agents",
        "token",
        name,
        ...namespaces.flatMap((each) => ["--namespace", each]),
      );
      const words = ["agent", "--server", second.url, "--token", stdout.trim(), "--drain", "0s"];
      await startBaton(words, { cwd: tempFolder({}), env: { HOST_NAME: host } }).printed(/is connected/);
    }
    await Promise.all([
      startAgent("db1", "red's", "red"),
      startAgent("db1", "blue's", "blue"),
      startAgent("build", "shared", "blue", "red"),
    ]);
    const files = { "main.yaml": RED, "work.yaml": BLUE, "bad.yaml": "tasks:\n  here: { run: id }" };
    for (const [file, text] of Object.entries(files)) writeFileSync(join(first.cwd, file), text);
    const inRed = (...words) => first.baton(...words, "--namespace", "red");
    const [refused] = await Promise.all([
      inRed("apply", "bad.yaml"),
      inRed("apply", "main.yaml"),
      first.baton("apply", "work.yaml", "--namespace", "blue"),
    ]);
    expect(refused.stderr).toContain("bad.yaml:2:16: The namespace red may not run commands on the server");

    const run = JSON.parse((await inRed("start", "main", "--wait", "--json")).stdout);
    expect(run).toMatchObject({ status: "succeeded", output: { shared: ["red's", "shared"], theirs: ["blue's"] } });
    expect((await inRed("agents")).stdout).toMatch(/build \(shared with blue\) +online.*\ndb1 +online/);
    expect((await inRed("agents", "share", "build")).stdout).toBe("build serves red.\n");
  });
});
