import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { baton, startBaton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const FLOW = `inputs: { zip: { type: string }, n: { type: number }, rows: { default: [] } }
tasks: { wait: { delay: 0s } }`;
const WORKFLOW = JSON.stringify({
  name: "w",
  tasks: [{ name: "a", taskReferenceName: "a", type: "NOOP" }],
});

test("a run takes its inputs from YAML as Windows saves it, under --input", async () => {
  const cwd = tempFolder({ "f.yaml": FLOW });
  writeFileSync(join(cwd, "in.yaml"), "\ufeffzip: 01234\r\nn: 1\r\nrows:\r\n  - Zoë\r\n", "utf16le");
  const { stdout } = await baton(["run", "f.yaml", "--input", "n=2", "--input-file", "in.yaml", "--json"], { cwd });
  expect(JSON.parse(stdout).input).toEqual({ zip: "01234", n: 2, rows: ["Zoë"] });
});

test("a Conductor definition takes JSON from stdin, and keeps its long numbers", async () => {
  const cwd = tempFolder({ "w.json": WORKFLOW });
  const { child, ended } = startBaton(["run", "w.json", "--input-file", "-", "--input", "b=2", "--json"], { cwd });
  child.stdin.end('{"a": 9007199254740993, "b": 1}');
  expect((await ended).stdout.replace(/\s/g, "")).toContain('"input":{"a":9007199254740993,"b":2}');
});

test("start takes a file, and says what is wrong with a bad one", async () => {
  const files = { "f.yaml": FLOW, "in.json": '{"zip": "1", "n": 1}', "cut.json": '{"zip": ', "list.yaml": "- 1" };
  const server = await startServer({ files });
  await server.baton("apply", "f.yaml");
  const start = (file) => server.baton("start", "f", "--input-file", file, "--input", "n=3", "--json");
  const [good, cut, list, missing] = await Promise.all(["in.json", "cut.json", "list.yaml", "no.json"].map(start));
  expect(JSON.parse(good.stdout).input).toEqual({ zip: "1", n: 3, rows: [] });
  expect(cut.stdout).toContain("cut.json is not JSON");
  expect(list.stdout).toContain("list.yaml must hold one map");
  expect(missing.stdout).toContain("Cannot read no.json");
});

test("a local run is given a file, and saves those that it keeps", async () => {
  const task = `run: cat in in > out, input_files: { in: "\${{ inputs.data }}" }, output_files: out`;
  const cwd = tempFolder({ "f.yaml": `inputs: { data: {} }\ntasks: { twice: { ${task} } }`, "a.txt": "ab" });
  await baton(["run", "f.yaml", "--input-file", "data=a.txt", "--save-files", "kept"], { cwd });
  expect(readFileSync(join(cwd, "kept/twice/out"), "utf8")).toBe("abab");
});
