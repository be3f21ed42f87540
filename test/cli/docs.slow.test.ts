import { chmodSync, cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { DEFAULT_LIMITS, limitName } from "../../src/expressions/limits.ts";
import { baton, CLI, startProcess } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, text]) => text);
const steady = (text) =>
  text
    .replace(/[\da-f]{8}-[\da-f-]{27}/g, "ID")
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME")
    .replace(/\w{3} \d{4}-\d\d-\d\d/g, "DAY")
    .replace(/\(in [\w ]+\)/g, "LATER")
    .replace(/\b[\d.]+m?s\b/g, "ELAPSED")
    .replace(/ +/g, " ");

/** What has happened by the time that a reader has typed these. */
const MEANWHILE = {
  "docs/tutorial.md": {
    "baton why $RUN": "for try in $(seq 100); do baton approvals | grep -q $RUN && break; done",
    "baton runs --status failed": "baton logs --follow $RUN > /dev/null",
  },
};

test.each([
  "README.md",
  ...[
    "tutorial",
    "repairing",
    "files",
    "cli",
    "api",
    "triggers",
    "conductor",
    "agents",
    "security",
    "namespaces",
    "console",
    "versions",
  ].map((name) => `docs/${name}.md`),
])("the commands in %s print what it shows", async (page) => {
  const files = Object.fromEntries(
    blocks(page, "yaml").map((text, n) => [/^# (\S+)/.exec(text)?.[1] ?? `${n}.yaml`, text]),
  );
  if (page === "docs/conductor.md") files["greeting.json"] = blocks(page, "json")[0];
  const bin = tempFolder({ baton: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(bin, "baton"), 0o755);
  const { cwd } = await startServer({ files, args: page === "docs/tutorial.md" ? ["--flows", "."] : [] });
  const lines = blocks(page, "console").join("").trimEnd().split("\n");
  const script = lines
    .filter((line) => line.startsWith("$ "))
    .flatMap((line) => [MEANWHILE[page]?.[line.slice(2)] ?? [], line.slice(2)].flat());
  const env = { PATH: `${bin}:${process.env.PATH}`, no_proxy: "*" };
  const { stdout } = await startProcess("bash", ["-c", ["exec 2>&1", ...script].join("\n")], { cwd, env }).ended;
  expect(script).not.toEqual([]);
  expect(steady(stdout.trimEnd())).toBe(steady(lines.filter((line) => !line.startsWith("$ ")).join("\n")));
});

test.each(["docs/agents.md", "docs/messages.md", "docs/namespaces.md"])("the flows in %s load", async (page) => {
  const files = Object.fromEntries(blocks(page, "yaml").map((text, index) => [`f${index}.yaml`, text]));
  const { code, stderr } = await baton(["check", "."], { cwd: tempFolder(files) });
  expect([code, stderr]).toEqual([0, ""]);
});

const WITHOUT_VARIABLE = new RegExp(
  `^(${[
    "apply --(yes|dry-run|count)",
    "rerun --(input|input-file|yes|wait)",
    "(retry|migrate) --(latest|map|to|undo)",
    "signal --once",
    "triggers --(discard|missed|event)",
    "(signal|acknowledge|migrate) --dry-run",
    "(runs|failures|approvals|retry|migrate|erase|cancel|signal|acknowledge) --label",
    "(migrate|erase|cancel|signal|acknowledge|hold|release) --(flow|before-version|status|trigger|(ended-)?(since|until)|input|text|acknowledged|rate|yes)",
  ].join("|")})$`,
);

test("the manual has every option and every limit's default", async () => {
  const [cwd, manual] = [
    tempFolder(),
    ["cli", "agents", "security", "triggers", "migrating"]
      .map((name) => read(`docs/${name}.md`))
      .join("")
      .replace(/ +/g, " "),
  ];
  const { stdout } = await baton(["--help"], { cwd });
  const commands = [...stdout.matchAll(/^ {2}(\w+) \[options\]/gm)].map(([, name]) => name);
  expect(commands).toEqual(expect.arrayContaining(["run", "serve", "cancel"]));
  for (const command of commands) {
    const help = (await baton([command, "--help"], { cwd })).stdout.replace(/\s+/g, " ");
    for (const [, name] of help.matchAll(/ --(?!help)([a-z-]+)/g)) {
      expect.soft(manual.includes(`--${name}`), `--${name} in the manual`).toBe(true);
      const hasVariable = help.includes(`env: BATON_${name.toUpperCase().replaceAll("-", "_")})`);
      expect.soft(hasVariable, `${command} --${name}`).toBe(!WITHOUT_VARIABLE.test(`${command} --${name}`));
    }
  }
  for (const [key, value] of Object.entries(DEFAULT_LIMITS))
    expect(manual).toContain(`\`${limitName(key)}\` | ${value} `);
});

const EXAMPLES = {
  "countdown.yaml": [["count", "pause", "count", "pause", "count", "liftoff"], {}],
  "fallback.yaml": [["fetch", "fetch", "fetch", "use_cache"], { reason: expect.stringContaining("mirror is down") }],
  "hello.yaml": [["greet", "measure"], { greeting: "Hello, world!", bytes: 13 }],
  "order.yaml": [["price", "receipt"], { cents: 2899 }],
  "parallel.yaml": [["checks", "lint", "unit", "docs", "passed", "publish"], {}],
  "shipping.json": [["weigh", "by_weight", "parcel"], { grams: 700, carrier: "parcel post" }],
  "total.yaml": [["add"], { cents: 0 }],
};

const FILES = readdirSync(join(ROOT, "examples")).filter((name) => /\.(yaml|json)$/.test(name));

test.each(FILES)("examples/%s succeeds", async (file) => {
  const cwd = tempFolder();
  cpSync(join(ROOT, "examples"), cwd, { recursive: true });
  const { code, stdout } = await baton(["run", file, "--json"], { cwd });
  const run = JSON.parse(stdout);
  expect([run.attempts.map(({ task }) => task), run.output]).toEqual(EXAMPLES[file]);
  expect(code).toBe(0);
});
