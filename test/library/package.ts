import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { flowTypes } from "../../src/library/index.ts";
import { startProcess } from "../support/cli.ts";
import { deferToSuiteEnd } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { compile } from "./compiler.ts";
import { embedded, remote, startTask } from "./rig.ts";

const PAGE = readFileSync(join(ROOT, "docs/typescript.md"), "utf8");
const EXAMPLES = Array.from(
  PAGE.matchAll(/^```ts\n(\/\/ ([\w.]+)\.ts\n.*?)^```\n(?:\n```text\n(.*?)^```)?/gms),
  ([, source, name, printed]) => ({ name, source, printed }),
);
const sourceOf = (wanted: string) => EXAMPLES.find(({ name }) => name === wanted).source;
const FLOWS = Array.from(PAGE.matchAll(/^```yaml\n(# (\S+)\n.*?)^```/gms), ([, text, file]) => [file, text]);

/** Each line must be refused, or the compiler reports the unused directive. */
const MISUSE = `
import { type Limits, open } from "baton-engine";
const baton = await open();
export const limits: Limits = ${JSON.stringify(DEFAULT_LIMITS)};
// @ts-expect-error
await open({ database: "x.db" });
// @ts-expect-error
await baton.work("q", () => 5);
// @ts-expect-error
await baton.work<{ n: number }>("q", ({ m }) => ({ m }));
// @ts-expect-error
(await baton.wait<{ n: number }>("id")).output.n;
`;

const defer = deferToSuiteEnd();
let cwd: string;
let compiled: unknown;

beforeAll(async () => {
  const examples = Object.fromEntries(
    EXAMPLES.filter(({ name }) => name !== "typed").map(({ name, source }) => [`${name}.ts`, source]),
  );
  cwd = tempFolder({ "package.json": '{ "type": "module" }', ...Object.fromEntries(FLOWS) }, defer);
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/baton-engine"));
  compiled = await compile({ "misuse.ts": MISUSE, ...examples }, ["--outDir", cwd], defer);
});

const node = (args, env?) => startProcess(process.execPath, args, { cwd, env });
const program = (source, env?) => node(["--input-type=module", "--eval", source], env);

test("every example type-checks in a strict project, and misuse does not", () => {
  expect(EXAMPLES).toHaveLength(PAGE.match(/^```ts/gm).length);
  expect(compiled).toEqual({ code: 0, stdout: "", stderr: "" });
});

test("with the types of the page's flows, the examples that use those flows type-check", async () => {
  const files = {
    "typed.ts": sourceOf("typed"),
    "a.test.ts": sourceOf("subscription.test"),
    "b.ts": sourceOf("export"),
  };
  const types = await flowTypes(join(cwd, "flows"));
  expect(await compile({ ...files, "flows.d.ts": types }, ["--noEmit"])).toEqual({ code: 0, stdout: "", stderr: "" });
});

test("the example of a test passes under node:test, and exits by itself", async () => {
  const { code, stdout } = await node(["--test-reporter=tap", "subscription.test.js"]).ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining("# pass 1")]);
});

test.each(EXAMPLES.filter(({ printed }) => printed))(
  "the example $name prints what the page shows, and exits by itself",
  async ({ name, source, printed }) => {
    const served = source.includes("connect(") ? await remote() : undefined;
    const env = served && { BATON_SERVER: served.server.url, BATON_KEY: served.key };
    expect(await node([`${name}.js`], env).ended).toEqual({ code: 0, stdout: printed, stderr: "" });
  },
);

test("a client loads neither SQLite nor the server, and it can be required", async () => {
  const { server, key } = await remote();
  const source = `
    const { connect } = require("baton-engine");
    connect({ url: process.env.URL, key: process.env.KEY }).then(async (baton) => {
      await baton.load({ name: "nap", text: "tasks: { nap: { delay: 1h } }" });
      await baton.start("nap");
      await baton.close();
      console.log(Object.keys(require.cache).filter((file) => /sqlite|fastify/.test(file)));
    });`;
  expect(await node(["--eval", source], { URL: server.url, KEY: key }).ended).toMatchObject({
    code: 0,
    stdout: "[]\n",
  });
});

test("the task of a program that is killed is given out at the next open, and it had no signal handlers", async () => {
  const db = join(tempFolder(), "jobs.db");
  const { baton: before } = await embedded({ db });
  const id = await startTask(before, "job");
  await before.close();
  const { child, printed, ended } = program(
    `import { open } from "baton-engine";
     const events = String(process.eventNames().map(String));
     const baton = await open({ db: process.env.DB });
     const report = () => console.log("same listeners:", String(process.eventNames().map(String)) === events);
     await baton.work("job", () => new Promise(report));`,
    { DB: db },
  );
  expect((await printed(/same listeners: (\w+)/))[1]).toBe("true");
  child.kill("SIGKILL");
  await ended;

  const { baton } = await embedded({ db });
  await baton.work("job", () => {});
  expect((await baton.wait(id)).attempts).toMatchObject([{ cause: "lost" }, { status: "succeeded" }]);
});
