import { appendFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { originOf } from "../../src/cli/crontab-origin.ts";
import { baton, startBaton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";

const { username } = userInfo();

test("an import can be tried, run and repeated, and keeps what was edited", async () => {
  const home = tempFolder();
  const jobs = 'SHELL=/bin/bash\n@hourly echo {a,b} > "$HOME/out"; pwd >> out\nAPI_TOKEN=t\n@daily ./other\n';
  const cwd = tempFolder({ tab: `${jobs}@weekly ./gone\n` });
  const options = { cwd, env: { HOME: home, TZ: "Asia/Tokyo" } };
  const run = (...more) => baton(["import", "--crontab", "tab", "--to", "flows", ...more], options);

  const tried = await run("--dry-run");
  expect([tried.code, existsSync(join(cwd, "flows"))]).toEqual([0, false]);
  expect(tried.stdout).toMatch(/0 \* \* \* \* Asia\/Tokyo +would be written.*disable the converted lines in cron/s);

  const files = JSON.parse((await run("--json")).stdout).flows.map(({ file }) => join(cwd, file));
  expect(statSync(files[1]).mode & 0o077).toBe(0);
  const [checked, ran] = await Promise.all([baton(["check", "flows"], { cwd }), baton(["run", files[0]], { cwd })]);
  expect([checked.code, checked.stderr, ran.code]).toEqual([0, "", 0]);
  expect(readFileSync(join(home, "out"), "utf8")).toBe(`a b\n${home}\n`);

  appendFileSync(files[1], "timeout: 1h\n");
  writeFileSync(join(cwd, "tab"), `@reboot ./boot\n${jobs}`);
  const again = await run();
  expect(again.stdout).toMatch(
    /unchanged\n.*differs, kept\n\ntab:1: not converted: .*\n.*\nflows\/gone-\w+.yaml: note/,
  );
  expect([again.code, readdirSync(join(cwd, "flows")).length]).toEqual([1, 3]);
  expect(readFileSync(files[1], "utf8")).toContain("timeout: 1h");
});

test("from stdin, a system crontab's job runs only as its own user", async () => {
  const cwd = tempFolder();
  const started = startBaton(["import", "--crontab", "-", "--json"], { cwd });
  started.child.stdin.end(`HOME=${cwd}\n@daily ${username} touch mine\n@daily someone touch theirs\n`);
  const { kind, flows } = JSON.parse((await started.ended).stdout);
  const [mine, theirs] = await Promise.all(flows.map(({ file }) => baton(["run", file], { cwd })));
  expect([kind, mine.code, theirs.code]).toEqual(["system", 0, 1]);
  expect(theirs.stdout + theirs.stderr).toContain("This job is for the user someone");
  expect(["mine", "theirs"].map((file) => existsSync(join(cwd, file)))).toEqual([true, false]);
});

test.each([
  ["# Nothing yet\n", "tab has no jobs."],
  [Buffer.from("@daily ./a\n", "utf16le"), "tab is not UTF-8 text."],
])("a file with no job that can be read is refused: %#", async (text, message) => {
  const { code, stderr } = await baton(["import", "--crontab", "tab"], { cwd: tempFolder({ tab: text }) });
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test.each([
  ["/etc/crontab", { kind: "system" }],
  ["copy/cron.d/php", { kind: "system" }],
  ["/var/spool/cron/crontabs/deploy", { kind: "user", owner: "deploy" }],
  ["/var/spool/cron/deploy", { kind: "user", owner: "deploy" }],
  ["crontabs/web", undefined],
])("the place %s shows %j", (file, place) => {
  expect(originOf(file, "UTC").place).toEqual(place);
});

test("the host is asked for its users, programs and zones", () => {
  const { host } = originOf("-", "UTC");
  expect([host.homeOf(username), host.homeOf("no-such-user")]).toEqual([userInfo().homedir, undefined]);
  expect(["cd", "cat", "no-such-program"].map(host.hasProgram)).toEqual([true, true, false]);
  expect(() => originOf("-", "Mars/Base")).toThrow('Unknown time zone "Mars/Base"');
});
