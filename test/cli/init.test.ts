import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fromJSONSchema } from "zod";
import { STARTER_FLOW } from "../../src/cli/starter.ts";
import { load } from "../engine/harness.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";

test("the starter checks, tests and runs, and fits the schema that its first line names", async () => {
  const cwd = tempFolder();
  const { stdout } = await baton(["init", "my flows/first.yaml"], { cwd });
  expect(stdout).toContain("baton run 'my flows/first.yaml'");
  const ends = await Promise.all(["check", "test", "run"].map((name) => baton([name, "my flows/first.yaml"], { cwd })));
  expect(ends.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(ends.map(({ stdout }) => stdout).join("")).toMatch(/: ok.*2 passed, 0 failed.*"Hello, world!"/s);

  const read = (file) => readFileSync(join(cwd, "my flows", file), "utf8");
  const [, path] = /^# yaml-language-server: \$schema=(\.\/.+)\n/.exec(read("first.yaml"));
  const schema = fromJSONSchema(JSON.parse(read(path)));
  expect([parse(read("first.yaml")), {}].map((flow) => schema.safeParse(flow).success)).toEqual([true, false]);
});

test("the starter's schedule loads once it is uncommented", () => {
  const { triggers } = load(STARTER_FLOW.replace(/^# (triggers:| {2})/gm, "$1"));
  expect(Object.keys(triggers)).toEqual(["manual", "mornings"]);
});

test("a folder alone gets the default name, and a schema that is there already is kept", async () => {
  const cwd = tempFolder({ "flows/baton.schema.json": "{}" });
  const { stdout, stderr } = await baton(["init", "flows/", "--json"], { cwd });
  expect(JSON.parse(stdout)).toEqual({ flow: "hello", written: ["flows/hello.yaml", "flows/hello.test.yaml"] });
  expect(stderr).toContain("is not this version's");
  expect(readFileSync(join(cwd, "flows/baton.schema.json"), "utf8")).toBe("{}");
});

test.each([
  ["mine", "mine.test.yaml exists already"],
  ["a ", "is not a flow's name"],
  ["a.test", "is not loaded as a flow"],
])("init %s writes nothing", async (name, message) => {
  const cwd = tempFolder({ "mine.test.yaml": "" });
  const { code, stderr } = await baton(["init", name], { cwd });
  expect([code, stderr, readdirSync(cwd)]).toEqual([2, expect.stringContaining(message), ["mine.test.yaml"]]);
});
