import { join } from "node:path";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { BACKGROUND_CALENDARS, judgeInBackground } from "../../src/flow/background/check.ts";
import { readFlowFile } from "../../src/flow/files/flow-files.ts";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";
import { problemsOf } from "./problems.ts";

const PADDING = `# ${"x".repeat(40_000)}\n`;
const LARGE = `${PADDING}
name: large
inputs: { id: { default: 12345678901234567890 }, day: { default: none } }
calendars: { closed: [2030-01-01..2030-01-03] }
triggers: { go: { manual: {}, input: { day: "\${{ calendars.closed.dates[1] }}" } } }
vars: { last: 0, list: &list [1.0, 2] }
tasks:
  all: { each: { in: *list, as: n, tasks: { add: { set: { last: "\${{ n + 1 }}" } } } } }
  code: { script: "return vars.last * 2" }
outputs: { id: "\${{ inputs.id }}", day: "\${{ inputs.day }}", result: "\${{ tasks.code.output }}", list: *list }
`;

test("a large flow is checked, saved and run as a small one is, also after a restart", async () => {
  const db = join(tempFolder(), "baton.db");
  const first = await openApp({ db });
  const { request } = first;
  const mistaken = LARGE.replace("vars.last", "vars.lost");
  const [{ file, ...problem }] = problemsOf(mistaken);
  expect((await request("POST", "/v1/drafts/check", { source: mistaken })).body.problems).toMatchObject([problem]);
  expect((await request("POST", "/v1/flows", { file, source: mistaken })).text).toContain("vars.lost");
  expect((await request("POST", "/v1/flows", { file, source: LARGE })).text).toContain("12345678901234567890");
  async function runOn({ request }) {
    const { body: run } = await request("POST", "/v1/runs", { flow: "large" });
    await expect
      .poll(async () => (await request("GET", `/v1/runs/${run.id}`)).text, { timeout: 15_000 })
      .toContain('{"id":12345678901234567890,"day":"2030-01-02","result":6,"list":[1.0,2]}');
  }
  await runOn(first);
  await first.close();
  await runOn(await openApp({ db }));
});

test("a short text that is much work is checked on another thread", async () => {
  const source = "tasks: { a: { run: a } }\ncalendars: { c: [2000-01-01..2030-01-01] }";
  const { flow } = await judgeInBackground({ source, file: "a.yaml" }, DEFAULT_LIMITS);
  expect(flow.name).toBe("a");
  expect(flow).not.toHaveProperty("graph");
});

test("a followed folder's large calendars are read as a command reads them", async () => {
  const flow = (file) => `${PADDING}tasks: { a: { run: a } }\ncalendars: { c: ${file} }`;
  const files = { "a.yaml": flow("a.txt"), "a.txt": `${PADDING}2030-01-01`, "b.yaml": flow("b.ics"), "b.ics": "none" };
  const folder = tempFolder(files);
  const read = (file, reader?) =>
    readFlowFile(join(folder, file), DEFAULT_LIMITS, undefined, reader).catch((error) => error.problems);
  expect((await read("a.yaml", BACKGROUND_CALENDARS)).calendars).toEqual({ c: ["2030-01-01"] });
  expect(await read("b.yaml", BACKGROUND_CALENDARS)).toMatchObject([{ code: "calendar.invalid", line: 3 }]);
  expect(await read("b.yaml", BACKGROUND_CALENDARS)).toEqual(await read("b.yaml"));
});

test("no transaction waits for the thread, and the run still goes on after a restart", async () => {
  const db = join(tempFolder(), "baton.db");
  const first = await openApp({ db });
  const source = "tasks: { a: { signal: go } }\ncalendars: { c: [2000-01-01..2030-01-01] }";
  await first.request("POST", "/v1/flows", { file: "f.yaml", source });
  const { body: run } = await first.request("POST", "/v1/runs", { flow: "f" });
  const head = await first.needs.runs.readRun(run.id, ({ run }) => run.head);
  await first.close();
  const { needs } = await openApp({ db });
  expect(await needs.definitions.quickGraph(head, needs.store)).toBeUndefined();
  await needs.runs.send(run.id, { event: { type: "cancel", reason: "done" }, by: "test" });
  expect(await needs.runs.readRun(run.id, ({ run }) => run.head.status)).toBe("canceled");
});
