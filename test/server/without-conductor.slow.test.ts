import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { baton, startProcess } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const COPIED = "src console schema scripts package.json package-lock.json tsconfig.json tsconfig.library.json";
const INSTALLING_LINE = /^.*(conductor\/|mountConductor).*\n/gm;
const WORKER = `
import { connect } from "baton-engine";
const baton = await connect({ url: process.argv[1], key: process.argv[2] });
await baton.load({ name: "f", text: "tasks: { a: { worker: { queue: double, input: { n: 21 } } } }" });
await baton.work("double", ({ n }, { log }) => (log("Doubling"), { n: n * 2 }));
const run = await baton.wait((await baton.start("f")).id);
console.log(run.status, run.attempts[0].output.n, (await baton.logs(run.id))[0].text.trim());
await baton.close();`;

test("without Conductor, Baton type-checks, builds, and runs a flow with a worker", { timeout: 600_000 }, async () => {
  const cwd = tempFolder({ "workflow.json": '{ "name": "w", "tasks": [] }' });
  for (const name of COPIED.split(" ")) cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  for (const folder of ["src/conductor", "src/cli/conductor"]) rmSync(join(cwd, folder), { recursive: true });
  for (const file of ["src/server/dialects.ts", "src/cli/dialects.ts"])
    writeFileSync(join(cwd, file), readFileSync(join(cwd, file), "utf8").replace(INSTALLING_LINE, ""));

  const node = (source, ...args) =>
    startProcess(process.execPath, ["--input-type=module", "--eval", source, "--", ...args], { cwd }).ended;
  const checked = await startProcess(join(ROOT, "node_modules/.bin/tsc"), ["--noEmit"], { cwd }).ended;
  expect(checked).toMatchObject({ code: 0, stdout: "" });
  const built = await node('await (await import("./scripts/build.js")).build()');
  expect(built.code, built.stderr).toBe(0);

  const cli = join(cwd, "dist/cli/main.js");
  const server = await startServer({ cli });
  expect(await node(WORKER, server.url, server.key)).toEqual({
    code: 0,
    stdout: "succeeded 42 Doubling\n",
    stderr: "",
  });
  expect((await server.request("GET", "/api/tasks/poll/double")).status).toBe(404);
  for (const words of [
    ["check", "workflow.json"],
    ["import", server.url],
  ])
    expect((await baton(words, { cwd, cli })).stderr).toContain("built without Conductor");
});
