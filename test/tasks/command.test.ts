import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { parseJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { processTable, procTable, psTable } from "../../src/tasks/command/process-table.ts";
import { start } from "./context.ts";

const workDir = realpathSync(mkdtempSync(join(tmpdir(), "command-test-")));
const executor = commandExecutor({ workDir, limits: { ...DEFAULT_LIMITS, payloadBytes: 200_000 } });
afterAll(() => rmSync(workDir, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

const begin = (run, settings, overrides) => start(executor, { run, graceMs: 600_000, ...settings }, overrides);
const finish = (...args) => begin(...args).outcome;
const until = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 5 });
const isLive = async (pid) => (await processTable.find(pid))?.isLive ?? false;
const printedPid = async ({ logs }) => Number(await until(() => /^\d+\n/.exec(logs.stdout)?.[0]));
const inRunDir = (name) => join(workDir, "run-1", name);
const STUBBORN_CHILD = `sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait`;

describe("input", () => {
  test.each([["./crlf.sh now"], [["./crlf.sh"]]])("%j, saved with CRLF, fails with a hint", async (run) => {
    writeFileSync(join(workDir, "crlf.sh"), "#!/bin/sh\r\necho hi\r\n", { mode: 0o700 });
    expect((await finish(run, { cwd: workDir })).error).toContain("./crlf.sh has Windows line ends");
  });

  test("arguments, variables and stdin arrive as exact text", async () => {
    const text = `a b "c" 'd' * ; \`touch marker\` $(touch marker) \\ é\n😀`;
    const script = 'printf "%s|%s|%s|" "$1" "$VALUE" "$2"; cat';
    const settings = { env: { VALUE: text }, stdin: text, parse: "text" };
    const outcome = await finish(["sh", "-c", script, "sh", text, 7], settings);
    expect(outcome).toEqual({ status: "succeeded", output: `${text}|${text}|7|${text}` });
    expect(existsSync(inRunDir("marker"))).toBe(false);
  });

  test("the server's settings and secrets are not inherited", async () => {
    for (const name of ["BATON_KEY", "CONDUCTOR_SECRET_A", "CONDUCTOR_AUTH_KEY", "ORDINARY"]) vi.stubEnv(name, "x");
    const { output } = await finish(["env"], { parse: "lines" });
    expect(output.filter((line) => /^(BATON_|CONDUCTOR_(SECRET|AUTH)_|ORDINARY)/.test(line)).sort()).toEqual([
      "BATON_ATTEMPT_ID=attempt-1",
      expect.stringMatching(/^BATON_OUTPUT=\//),
      "BATON_RUN_ID=run-1",
      "ORDINARY=x",
    ]);
  });

  test("it runs in the run's folder unless it names another", async () => {
    expect((await finish("pwd", { parse: "text" })).output).toBe(join(workDir, "run-1"));
    expect((await finish("pwd", { parse: "text", cwd: workDir })).output).toBe(workDir);
  });

  test("stdin is empty unless given, and need not be read", async () => {
    expect((await finish("cat", { parse: "text" })).output).toBe("");
    expect((await finish("true", { stdin: "x".repeat(5e6) })).status).toBe("succeeded");
  });
});

describe("output", () => {
  test.each([
    ["echo ignored", undefined, {}],
    ["printf 'a\\n\\n'", "text", "a\n"],
    ["printf 'a\\r\\n\\nb\\n'", "lines", ["a", "", "b"]],
    ["true", "lines", []],
    ["printf '\\357\\273\\277[9007199254740993]'", "json", parseJson("[9007199254740993]")],
    ['echo no; echo null > "$BATON_OUTPUT"', "json", null],
    ['rm "$BATON_OUTPUT"', undefined, {}],
  ])("%j read as %s", async (run, parse, output) => {
    expect(await finish(run, { parse })).toEqual({ status: "succeeded", output });
  });

  test("the output file is private, and gone afterwards", async () => {
    const { output } = await finish('echo "$BATON_OUTPUT"; ls -l "$BATON_OUTPUT"', { parse: "lines" });
    expect(output[1]).toMatch(/^-rw-------/);
    expect(existsSync(output[0])).toBe(false);
  });

  test("a listed exit code succeeds, and a failure keeps its output", async () => {
    expect((await finish("exit 3", { successCodes: [0, 3] })).status).toBe("succeeded");
    expect(await finish("echo 1; exit 3", { parse: "json" })).toMatchObject({ status: "failed", output: 1 });
  });

  test.each([
    ["echo one >&2; printf 'two\\n\\n' >&2; exit 3", {}, "The command exited with code 3: two"],
    ["kill -KILL $$", {}, "The command was ended by SIGKILL"],
    [["no-such-program"], {}, 'The program "no-such-program" was not found'],
    [["/etc/passwd"], {}, 'The program "/etc/passwd" cannot be run'],
    [[], {}, "names no program"],
    ["true", { cwd: "/no/such" }, "There is no folder /no/such"],
    [["echo", "a\0"], {}, "NUL"],
    ["true", { env: { A: "\0" } }, "The variable A cannot hold a NUL"],
    ["true", { env: { "a=b": "" } }, 'The variable name "a=b"'],
    ["true", { env: { A: "x".repeat(5e6) } }, "too long"],
    ["echo nope", { parse: "json" }, "stdout is not valid JSON"],
    ['echo { > "$BATON_OUTPUT"', {}, "$BATON_OUTPUT is not valid JSON"],
    ['rm "$BATON_OUTPUT"; mkfifo "$BATON_OUTPUT"', {}, "regular file"],
    ["yes | head -c 300000", { parse: "text" }, "payload-bytes=200000"],
    ['yes | head -c 300000 > "$BATON_OUTPUT"', {}, "payload-bytes=200000"],
  ])("%j fails with a clear reason (%#)", async (run, settings, error) => {
    expect(await finish(run, settings)).toMatchObject({ status: "failed", error: expect.stringContaining(error) });
  });
});

describe("streams", () => {
  test("characters that straddle chunks are logged whole", async () => {
    const task = begin("yes 'é😀' | head -n 100000; echo done >&2");
    await task.outcome;
    expect(task.logs.stdout === "é😀\n".repeat(100_000)).toBe(true);
    expect(task.logs.stderr).toBe("done\n");
  });

  test("a gigabyte passes through a slow log without piling up", async () => {
    const before = process.memoryUsage.rss();
    let [length, growth] = [0, 0];
    const log = async (_stream, text) => {
      length += text.length;
      growth = Math.max(growth, process.memoryUsage.rss() - before);
      await new Promise(setImmediate);
    };
    const outcome = await finish("head -c 1000000000 /dev/zero", { parse: "text" }, { log });
    expect([length, outcome.error]).toEqual([1e9, expect.stringContaining("payload-bytes")]);
    expect(growth).toBeLessThan(200e6);
  });

  test("what was written before the exit is kept while the log is stalled", async () => {
    let [text, release] = ["", undefined];
    const stalled = new Promise((resolve) => {
      release = resolve;
    });
    const log = (_stream, chunk) => {
      text += chunk;
      return stalled;
    };
    const task = begin("echo first; head -c 5000 /dev/zero; echo last", {}, { log });
    await until(async () => text && !(await isLive(task.handles[0].group.pid)));
    release();
    await task.outcome;
    expect(text).toBe(`first\n${"\0".repeat(5000)}last\n`);
  });

  test("a log that breaks fails the attempt", async () => {
    const log = () => Promise.reject(new Error("disk full"));
    expect(await finish("yes | head -c 1000000", {}, { log })).toEqual({ status: "failed", error: "disk full" });
  });

  test("a background child that holds the pipes is left running, and the task ends", async () => {
    const { output } = await finish("sleep 600 & echo $!", { parse: "json" });
    expect(await isLive(output)).toBe(true);
    process.kill(output);
    const loud = await finish("yes & echo $! > $BATON_OUTPUT", {}, { log: async () => {} });
    expect([loud.status, await isLive(loud.output)]).toEqual(["succeeded", true]);
    process.kill(loud.output);
  });
});

describe("abort", () => {
  test.each([
    [0, "succeeded"],
    [3, "failed"],
  ])("a command that has exited with %i, unseen so far, keeps its result", async (code, status) => {
    const task = begin(`echo $$; until [ -e go${code} ]; do sleep 0.01; done; exit ${code}`);
    const pid = await printedPid(task);
    writeFileSync(inRunDir(`go${code}`), "");
    // This process is blocked meanwhile, as a frozen server is.
    spawnSync("sh", ["-c", `until ps -o stat= -p ${pid} | grep -q Z; do sleep 0.01; done`], { timeout: 30_000 });
    task.abort.abort();
    expect((await task.outcome).status).toBe(status);
  });

  test("a command gets to clean up", async () => {
    const task = begin("trap 'echo cleaned; exit' TERM; echo $$; while :; do sleep 0.05; done");
    await printedPid(task);
    task.abort.abort();
    expect(await task.outcome).toEqual({ status: "canceled" });
    expect(task.logs.stdout).toContain("cleaned");
  });

  test("a child that ignores TERM is killed after the grace", async () => {
    const task = begin(STUBBORN_CHILD, { graceMs: 50 });
    const child = await printedPid(task);
    task.abort.abort();
    expect(await task.outcome).toEqual({ status: "canceled" });
    expect(await isLive(child)).toBe(false);
  });

  test("it stays open while a child lives, until forced", async () => {
    const task = begin(STUBBORN_CHILD);
    const child = await printedPid(task);
    task.abort.abort();
    await until(async () => !(await isLive(task.handles[0].group.pid)));
    expect([await Promise.race([task.outcome, "open"]), await isLive(child)]).toEqual(["open", true]);
    task.force.abort();
    await task.outcome;
    expect(await isLive(child)).toBe(false);
  });

  // The zombie's parent leaves the group and never reaps it.
  test.runIf(process.platform === "linux")("a zombie in the group does not hold it open", async () => {
    const task = begin(`sh -c 'sleep 600 & exec setsid sh -c "echo \\$\\$; exec sleep 600"' & wait`);
    const parent = await printedPid(task);
    task.abort.abort();
    await task.outcome;
    const left = (await processTable.all()).filter(({ group }) => group === task.handles[0].group.pid);
    process.kill(parent);
    expect(left.map((entry) => entry.isLive)).toContain(false);
  });

  test("an attempt aborted at once never begins", async () => {
    const task = begin("touch aborted");
    task.abort.abort();
    expect([await task.outcome, existsSync(inRunDir("aborted"))]).toEqual([{ status: "canceled" }, false]);
  });
});

describe("crashes", () => {
  test("a command whose handle was not stored never begins", async () => {
    const keep = async () => {
      await finish("true");
      throw new Error("not stored");
    };
    expect(await finish("touch unkept", {}, { keep })).toEqual({ status: "failed", error: "not stored" });
    expect(existsSync(inRunDir("unkept"))).toBe(false);
  });

  test("recovery ends the group that was left", async () => {
    const task = begin(STUBBORN_CHILD, { graceMs: 50 });
    const child = await printedPid(task);
    await executor.recover(task.handles[0]);
    expect(await isLive(child)).toBe(false);
    await task.outcome;
    await executor.recover(task.handles[0]);
  });

  test("recovery spares the command of a server that is alive", async () => {
    const task = begin(STUBBORN_CHILD, { graceMs: 50 });
    const child = await printedPid(task);
    const server = spawn("sleep", ["600"]);
    const handle = { ...task.handles[0], owner: await processTable.find(server.pid) };
    await executor.recover(handle);
    expect([await isLive(child), existsSync(handle.scratchDir)]).toEqual([true, true]);
    server.kill();
    await once(server, "exit");
    await executor.recover(handle);
    expect(await isLive(child)).toBe(false);
    await task.outcome;
  });

  test("recovery knows a group without its leader by its variables, and spares a stranger's", async () => {
    const task = begin("sleep 600 >/dev/null 2>&1 & echo $!", { parse: "json" });
    const { output: child } = await task.outcome;
    const [handle] = task.handles;
    await executor.recover({ ...handle, group: { ...handle.group, mark: "BATON_OUTPUT=/another" } });
    expect(await isLive(child)).toBe(true);
    await executor.recover(handle);
    expect(await isLive(child)).toBe(false);
  });

  test("recovery spares a process that reused the pid", async () => {
    const old = begin("sleep 1");
    await old.outcome;
    const stranger = spawn("sleep", ["600"], { detached: true });
    const [handle] = old.handles;
    await executor.recover({ ...handle, group: { ...handle.group, pid: stranger.pid } });
    expect(await isLive(stranger.pid)).toBe(true);
    stranger.kill();
  });

  const tables = { ...(existsSync("/proc/self") && { procTable }), ...(existsSync("/bin/ps") && { psTable }) };
  test.each(Object.entries(tables))("%s describes a process until it is gone", async (_name, table) => {
    const child = spawn("/bin/sleep", ["600"], { detached: true, env: { MARK: "1" } });
    const entry = await table.find(child.pid);
    expect(entry).toEqual({ pid: child.pid, group: child.pid, isLive: true, birth: expect.stringMatching(/\d/) });
    expect(await table.all()).toContainEqual(entry);
    expect(await table.hasVariable(child.pid, "MARK=1")).toBe(true);
    expect(await table.hasVariable(child.pid, "MARK=2")).toBe(false);
    child.kill();
    await once(child, "exit");
    expect(await table.find(child.pid)).toBeUndefined();
  });
});
