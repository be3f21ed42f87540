import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../../scripts/project.js";
import { CLI, startProcess } from "../../support/cli.ts";
import { tempFolder } from "../../support/folder.ts";
import { startServer } from "../../support/server.ts";

const PAGE = readFileSync(join(ROOT, "docs/testing.md"), "utf8");
const blocks = (language) =>
  [...PAGE.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, text]) => text);
const steady = (text) => text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME").replace(/\d+ seconds?/g, "SPAN");

test("the commands in docs/testing.md print what it shows, and a shown run passes as a test", async () => {
  const files = Object.fromEntries(blocks("yaml").map((text) => [/^# (\S+)/.exec(text)[1], text]));
  const bin = tempFolder({ baton: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(bin, "baton"), 0o755);
  const { cwd, request } = await startServer({ files });
  const env = { PATH: `${bin}:${process.env.PATH}`, no_proxy: "*" };
  const shell = (script) => startProcess("bash", ["-c", ["exec 2>&1", ...script].join("\n")], { cwd, env }).ended;

  const lines = blocks("console").join("").trimEnd().split("\n");
  const { stdout } = await shell(lines.filter((line) => line.startsWith("$ ")).map((line) => line.slice(2)));
  expect(steady(stdout.trimEnd())).toBe(steady(lines.filter((line) => !line.startsWith("$ ")).join("\n")));

  const [{ id }] = (await request("GET", "/v1/runs")).body;
  await request("POST", `/v1/runs/${id}/cancel`, {});
  const played = await shell([`baton show ${id} --as-test > order.test.yaml && baton test order.test.yaml`]);
  expect([played.code, played.stdout]).toEqual([0, expect.stringContaining("1 passed, 0 failed")]);
}, 120_000);
