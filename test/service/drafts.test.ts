import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";

const REPORT = "calendars: { bank: bank.txt }\ntasks:\n  read: { run: cat bank.txt }\n";

test("a draft is checked without being stored, and saved only over the version that it names", async () => {
  const { request } = await startServer();
  const check = async (body: object) => (await request("POST", "/v1/drafts/check", body)).body;
  const source = "name: hello\ntasks:\n  a: { delay: 1s }\n";
  expect(await check({ source })).toEqual({ name: "hello", problems: [] });
  expect((await check({ source: source.replace("delay", "dleay") })).problems).toMatchObject([
    { severity: "error", line: 3, column: 8 },
  ]);
  expect((await check({ source: "{\n  oops", dialect: "conductor" })).problems).toMatchObject([{ line: 2, column: 3 }]);
  expect(await check({ source, dialect: "other" })).toMatchObject({ status: 400 });
  expect((await request("GET", "/v1/flows")).body).toEqual([]);

  const save = (text: string, replaces: number) => request("POST", "/v1/drafts/save", { source: text, replaces });
  const racing = await Promise.all([save(source, 0), save(`${source}# Other\n`, 0)]);
  expect(racing.map(({ status }) => status).sort()).toEqual([200, 409]);
  expect((await save(`${source}# Later\n`, 1)).body).toEqual({ name: "hello", version: 2 });
});

test("an edit of a file's flow keeps its name, its folder and the dates of its calendars", async () => {
  const files = { "flows/report.yaml": REPORT, "flows/bank.txt": "2030-12-25\n" };
  const server = await startServer({ files, args: ["--flows", "flows"] });
  const draft = { from: "report", source: `${REPORT}outputs: { days: "\${{ calendars.bank.dates }}" }\n` };
  const check = async (body: object) => (await server.request("POST", "/v1/drafts/check", body)).body;
  expect(await check(draft)).toEqual({ name: "report", problems: [], followedFile: "report.yaml" });
  expect((await check({ ...draft, source: REPORT.replace("bank.txt", "other.txt") })).problems).toMatchObject([
    { code: "calendar.missing" },
  ]);
  expect((await server.request("POST", "/v1/drafts/save", { ...draft, replaces: 1 })).body.version).toBe(2);
  const run = JSON.parse((await server.baton("start", "report", "--wait", "--json")).stdout);
  expect(run).toMatchObject({ status: "succeeded", output: { days: ["2030-12-25"] } });
});
