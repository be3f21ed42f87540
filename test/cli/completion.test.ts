import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { baton } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";

/** What is typed, and the words that the command then gets. At a `@`, bash inserts all that it would offer. */
const TYPED = [
  ["backf\t", "backfill"],
  ["re@", "reject|release|rerun|resolve|restore|resume|retry"],
  ["--v\t", "--version"],
  ["help ser\t", "help|serve"],
  ["logs --f\t", "logs|--follow"],
  ["init -@", "init|--help|--json|-h"],
  ["queues @", "queues|pause|resume"],
  ["queues pause \t", "queues|pause"],
  ["queues --server http://localhost:1 --json p\t", "queues|--server|http://localhost:1|--json|pause"],
  ["queues --data=x r\t", "queues|--data=x|resume"],
  ["locks \t", "locks|break"],
  ["resolve a --reason 'x y' b s\t", "resolve|a|--reason|x y|b|skip"],
  ["completion z\t", "completion|zsh"],
  ["run --input a=b my\t", "run|--input|a=b|my flow.yaml"],
  ["run my\\ f\t", "run|my flow.yaml"],
  ["check a.yaml my\t", "check|a.yaml|my flow.yaml"],
  ["run --trigger my\t", "run|--trigger|my"],
  ["show my\t", "show|my"],
  ["serve --flows fl\t", "serve|--flows|flows/"],
  ["serve --db=my\t", "serve|--db=my flow.yaml"],
  ["serve --db=\t", "serve|--db="],
  ["import --crontab fla\t", "import|--crontab|flat.txt"],
];

test("bash completes commands, options, words and files", async () => {
  const cwd = tempFolder({ "my flow.yaml": "", "flows/a.yaml": "", "flat.txt": "" });
  const { stdout: script } = await baton(["completion", "bash"], { cwd });
  writeFiles(cwd, { rc: `${script}\nbaton() { local IFS='|'; echo "$*"; }\n` });
  const { stdout } = spawnSync("bash", ["--norc", "-i"], {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd, TERM: "dumb", INPUTRC: "/dev/null" },
    input: `. ./rc\n${TYPED.map(([keys]) => `baton ${keys.replace("@", "\x1b*")}\n`).join("")}`,
    encoding: "utf8",
    // In a session of its own, it cannot take the terminal of whoever runs the tests.
    detached: true,
  });
  expect(stdout.trimEnd().split("\n")).toEqual(TYPED.map(([, words]) => words));
});

test.each([
  ["zsh", /rest:queues\) _arguments[^;]*'\*--data=\[[^\n]*:_files -\/'[^;]*':argument:\(pause resume\)'/],
  ["fish", /-n '__baton_at queues 1 --server --data --ca --namespace' -f -a 'pause resume'/],
])("the script for %s has a command's words and options", async (shell, pattern) => {
  expect((await baton(["completion", shell], { cwd: tempFolder() })).stdout).toMatch(pattern);
});

test("another shell is refused", async () => {
  const { code, stderr } = await baton(["completion", "tcsh"], { cwd: tempFolder() });
  expect([code, stderr]).toEqual([2, "Name one of these shells: bash, zsh, fish.\n"]);
});
