import { expect, test } from "vitest";
import { baton } from "../support/cli.ts";
import { writeFiles } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

test("--overtaken, --if-version and --attempt name what was seen", async () => {
  const server = await startServer({ args: ["--approve-definitions"] });
  const json = async (...words) => JSON.parse((await server.baton(...words, "--json")).stdout);
  async function submit(name, source) {
    const { key } = (await server.request("POST", "/v1/keys", { name, roles: ["author"] })).body;
    writeFiles(server.cwd, { "job.yaml": source });
    await baton(["apply", "job.yaml"], { cwd: server.cwd, env: { BATON_SERVER: server.url, BATON_KEY: key } });
  }
  await submit("one", "tasks: { a: { delay: 1h } }");
  await submit(
    "two",
    'tasks: { all: { each: { in: "${{ [0, 1] }}", keep_going: true, tasks: { a: { fail: never } } } } }',
  );
  const [first, second] = (await server.request("GET", "/v1/submissions")).body;
  const approve = ({ id }, count) => server.baton("submissions", "approve", id, "--overtaken", count);
  expect((await approve(first, "0")).code).toBe(0);
  expect((await approve(second, "0")).stderr).toContain("has been approved meanwhile");
  expect((await approve(second, "1")).code).toBe(0);

  expect((await server.baton("start", "job", "--if-version", "1")).stderr).toContain("is now 2");
  const { id, attempts } = await json("start", "job", "--if-version", "2", "--wait");
  await server.baton("retry", id, "--attempt", attempts.find(({ item }) => item === 1).id);
  const items = (await json("show", id)).attempts.filter(({ task }) => task === "a").map(({ item }) => item);
  expect(items).toEqual([0, 1, 1]);
});
