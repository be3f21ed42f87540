import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CLI, startProcess } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: the test looks for colour codes
const COLOUR = /\x1b\[\d+m/;
const ASKS = "triggers: { go: { manual: { confirm: true } } }\ntasks: { a: { run: touch ran } }";

/** util-linux's `script` gives the command a terminal. */
function onTerminal(words, cwd, env = {}) {
  const command = `exec "${process.execPath}" "${CLI}" ${words}`;
  return startProcess("script", ["-qefc", command, "/dev/null"], {
    cwd,
    env: { TERM: "xterm", SHELL: "/bin/sh", ...env },
  });
}

describe.runIf(process.platform === "linux")("on a terminal", () => {
  test.each([
    [{}, true],
    [{ NO_COLOR: "1" }, false],
  ])("with %j a task shows live, in words, until Ctrl-C", async (env, isColoured) => {
    const cwd = tempFolder({ "f.yaml": "tasks: { a: { run: echo one }, b: { run: printf half; exec sleep 60 } }" });
    const started = onTerminal("run f.yaml", cwd, env);
    await started.printed(/b running \d+ms \| half|b running [\d.]+s \| half/);
    started.child.stdin.write("\x03");
    const { code, stdout } = await started.ended;
    expect(stdout).toMatch(/one.*✓ a succeeded.*is canceling.*- b canceled.*f canceled/s);
    expect([code, COLOUR.test(stdout)]).toEqual([130, isColoured]);
  });

  test.each([
    ["y\nmany\ny\n3\n", 0, /must be a whole number.*"n": 3/s],
    ["\n", 1, /Rejected by/],
    ["\x03", 130, /f canceled/],
  ])("an approval answered with %j exits with %i", async (typed, exitCode, shown) => {
    const ask = "{ approval: { prompt: Ship it, fields: { n: { type: integer } } } }";
    const cwd = tempFolder({ "f.yaml": `tasks: { ask: ${ask} }\noutputs: { n: "\${{ tasks.ask.output.fields.n }}" }` });
    const started = onTerminal("run f.yaml", cwd);
    await started.printed(/Ship it\s+Approve\? \[y\/N\]/);
    started.child.stdin.write(typed);
    expect(await started.ended).toMatchObject({ code: exitCode, stdout: expect.stringMatching(shown) });
  });

  test.each([
    ["y\n", 0],
    ["\n", 1],
    ["\x03", 1],
  ])("confirm: true answered with %j exits with %i", async (answer, exitCode) => {
    const cwd = tempFolder({ "f.yaml": ASKS });
    const started = onTerminal("run f.yaml", cwd);
    await started.printed(/Start f by its trigger go\? \[y\/N\]/);
    started.child.stdin.write(answer);
    expect([(await started.ended).code, existsSync(join(cwd, "ran"))]).toEqual([exitCode, exitCode === 0]);
  });

  test("start asks too", async () => {
    const server = await startServer({ files: { "f.yaml": ASKS }, args: ["--flows", "."] });
    const started = onTerminal("start f --wait", server.cwd);
    await started.printed(/\[y\/N\]/);
    expect((await server.request("GET", "/v1/runs")).body).toEqual([]);
    started.child.stdin.write("yes\n");
    expect([(await started.ended).code, existsSync(join(server.cwd, "ran"))]).toEqual([0, true]);
  });
});
