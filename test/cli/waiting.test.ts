import { expect, test } from "vitest";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";

const run = (text) => baton(["run", "f.yaml"], { cwd: tempFolder({ "f.yaml": text }) });

test("with no terminal and no port, an approval and a signal fail with a hint", async () => {
  const { code, stdout } = await run(
    "tasks: { a: { approval: Go }, b: { signal: go } }\nedges: [{ from: a, on: failed, to: b }]",
  );
  expect([code, stdout]).toEqual([1, expect.stringMatching(/a failed.*no terminal.*\n.*b failed.*--port/s)]);
});

test("a large each shows its counts, and of its items only those that fail", async () => {
  const items = Array.from({ length: 30 }, (_, index) => index);
  const { stdout } = await run(`tasks:
  all:
    each:
      in: [${items}]
      tolerate: 1
      tasks: { look: { delay: 1ms }, bad: { fail: broken } }
      edges: [{ from: look, if: item === 7, to: bad }]`);
  expect(
    stdout
      .replace(/ in [\d.]+m?s/g, "")
      .trim()
      .split("\n"),
  ).toEqual([
    "all running, 30 items: 1 running, 29 waiting",
    "bad[7] failed: broken",
    "all succeeded (30 items: 1 failed, 29 succeeded)",
    "f succeeded",
  ]);
});
