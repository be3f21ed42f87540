import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { USAGES } from "../../src/cli/usage/table.ts";
import { batonOver } from "../../src/library/client.ts";
import * as library from "../../src/library/index.ts";

/** By command, the calls that do the same, if that is not just the call of its own name. */
const COUNTERPARTS: Record<string, string> = {
  run: "open",
  serve: "open",
  check: "checkFlows",
  test: "testFlows",
  graph: "flowGraph",
  types: "flowTypes",
  backup: "backUp",
  restore: "restoreBackup",
  console: "consoleLink",
  show: "get source asTest",
};
const WITHOUT_COUNTERPART = {
  init: "writes files for a person to edit",
  completion: "is for a shell",
  agent: "is a process of its own, on another host",
  mcp: "is for an assistant, which starts it as a process",
  import: "is a move from another product, made once by a person",
};

const api = { ...library, ...batonOver({} as never) };
const commands = Object.keys(USAGES).map((usage) => usage.split(" ")[0]);

function routesIn(folder: string): string[] {
  const files = readdirSync(join(ROOT, folder), { recursive: true }).filter((file) => file.endsWith(".ts"));
  const source = files.map((file) => readFileSync(join(ROOT, folder, file), "utf8")).join("");
  return [...new Set(source.match(/(?<=")(GET|POST|PUT|DELETE) \/v1\/[^"]+(?=")/g))];
}

test("each command has its counterpart in the API, and the manual names each call", () => {
  const wanted = commands
    .filter((name) => !(name in WITHOUT_COUNTERPART))
    .flatMap((name) => (COUNTERPARTS[name] ?? name).split(" "));
  expect(wanted.filter((call) => typeof api[call] !== "function")).toEqual([]);
  expect(commands).toEqual(expect.arrayContaining(Object.keys({ ...COUNTERPARTS, ...WITHOUT_COUNTERPART })));

  const manual = readFileSync(join(ROOT, "docs/typescript.md"), "utf8");
  const calls = Object.keys(api).filter((name) => /^[a-z]/.test(name) && typeof api[name] === "function");
  expect(calls.filter((name) => !new RegExp(`\`${name}[(\`]`).test(manual))).toEqual([]);
});

test("the API calls each route that a command does, but for an agent's own", () => {
  const [ofCommands, ofLibrary] = [routesIn("src/cli"), routesIn("src/library")];
  expect(ofCommands.length).toBeGreaterThan(50);
  expect(ofCommands.filter((route) => !ofLibrary.includes(route))).toEqual(["POST /v1/agent/enrol"]);
});
