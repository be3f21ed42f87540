import { randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { openStore } from "../../src/store/store.ts";
import { copyExecutors } from "../../src/tasks/copy/executors.ts";
import { startProxy } from "../store/proxy.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { start } from "../tasks/context.ts";
import { eventually, startAgent, startFlow } from "./rig.ts";

const ODD = "a b'; $(x) é.csv";
const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true })
      .filter((name) => statSync(join(folder, name)).isFile())
      .map((name) => [name, readFileSync(join(folder, name), "utf8")]),
  );

describe("the two halves", () => {
  async function copy(files, from, to, damage = undefined) {
    const folder = tempFolder(files);
    return { ...(await copyIn(folder, from, to, damage)), files: filesIn(folder) };
  }

  async function copyIn(folder, from, to, damage = (piece) => piece) {
    const store = await openStore(openSqlite(":memory:"));
    const pipes = { put: store.pipes.put.bind(store.pipes), take: (...args) => store.pipes.take(...args).then(damage) };
    const { send, receive } = copyExecutors({
      workDir: folder,
      limits: { ...DEFAULT_LIMITS, payloadBytes: 2000 },
      pipes,
    });
    const half = (path) => ({ pipe: "p", path: `${folder}/${path}`, name: from });
    const halves = [start(send, half(from)), start(receive, half(to))];
    for (const { outcome } of halves)
      outcome.then(({ status }) => status === "failed" && halves.map(({ abort }) => abort.abort()));
    const outcomes = await Promise.all(halves.map(({ outcome }) => outcome));
    await store.close();
    return { error: outcomes.find(({ error }) => error)?.error, output: outcomes[1].output };
  }

  test.each([
    ["a file gets a new name", { a: "1" }, "a", "new/b", { "new/b": "1" }],
    ["a file replaces another", { a: "1", b: "2" }, "a", "b", { b: "1" }],
    ["a file goes into a folder", { [ODD]: "1", "to/b": "2" }, ODD, "to", { [`to/${ODD}`]: "1" }],
    ["a last slash means inside", { "d/a": "1" }, "d", "to/", { "to/d/a": "1" }],
    [
      "a folder is laid over its earlier copy",
      { "d/s/a": "1", "to/s/a": "old", "to/b": "2" },
      "d",
      "to",
      { "to/s/a": "1" },
    ],
    [
      "a copy under way in the source is left out",
      { "d/a": "1", "d/.baton-copy-0/b": "2" },
      "d",
      "to",
      { "to/a": "1" },
    ],
    ["an empty file", { "@a": "" }, "@a", "b", { b: "" }],
    ["a file of many pieces", { a: "x".repeat(100_000) }, "a", "b", { b: "x".repeat(100_000) }],
  ])("%s", async (_name, before, from, to, added) => {
    expect(await copy(before, from, to)).toMatchObject({
      error: undefined,
      files: { ...before, ...added },
      output: { files: 1 },
    });
  });

  test.each([
    ["There is no file or folder", { b: "2" }, "a", "b"],
    ["is in the way", { "d/a": "1", "d/z": "1", "to/a": "old", "to/z/kept": "2" }, "d", "to"],
    ["checksum", { a: "x".repeat(5000), b: "2" }, "a", "b", (piece) => piece.replace("eHh4", "eXl5")],
  ])("%s: it fails, and nothing has changed", async (message, before, from, to, damage = undefined) => {
    const { error, files } = await copy(before, from, to, damage);
    expect([error, files]).toEqual([expect.stringContaining(message), before]);
  });

  test.skipIf(process.platform !== "linux")("a name that is not UTF-8 fails it, with that cause", async () => {
    const folder = tempFolder({ "d/a": "1" });
    writeFileSync(Buffer.concat([Buffer.from(join(folder, "d/M")), Buffer.of(0xfc)]), "2");
    expect((await copyIn(folder, "d", "to")).error).toMatch(/A name in .*\/d is not UTF-8 text/);
  });

  function withLinks(links) {
    const folder = tempFolder({ "d/a": "1", "d/s/b": "2", "other/c": "3", "to/kept": "4" });
    for (const [path, target] of Object.entries(links)) symlinkSync(target, join(folder, path));
    return folder;
  }

  test.each([
    { "d/l": "../other" },
    { "d/l": "../d/a" },
    { "d/s/l": "../.." },
    { "d/l": "/nowhere" },
    { "d/l": "s/up/..", "d/s/up": ".." },
  ])("the links %j lead outside the folder, and fail the copy", async (links) => {
    const folder = withLinks(links);
    expect((await copyIn(folder, "d", "to")).error).toMatch(/^The link d\/(s\/)?l -> \S+ may lead outside the folder/);
    expect(readdirSync(join(folder, "to"))).toEqual(["kept"]);
  });

  test("links that stay inside are copied, and copied again, also those to links and to nothing", async () => {
    const links = { "d/k": "l", "d/l": "m", "d/m": "a", "d/n": "m", "d/s/up": "../a", "d/t": "s", "d/u": "gone" };
    const folder = withLinks(links);
    linkSync(join(folder, "d/a"), join(folder, "d/hard"));
    for (const _time of [1, 2]) expect((await copyIn(folder, "d", "to/")).error).toBeUndefined();
    expect(Object.keys(links).map((path) => readlinkSync(join(folder, "to", path)))).toEqual(Object.values(links));
    expect(readFileSync(join(folder, "to/d/hard"), "utf8")).toBe("1");
  });

  test("nothing is written through a link inside the destination, but through one that is named", async () => {
    const folder = withLinks({ "to/s": "../other", named: "other" });
    expect((await copyIn(folder, "d", "to")).error).toContain("to/s is in the way");
    expect(readdirSync(join(folder, "other"))).toEqual(["c"]);
    await copyIn(folder, "d", "named");
    expect(readdirSync(join(folder, "other"))).toEqual(["a", "c", "s"]);
  });

  test("modes arrive less the umask and the set-id bits, and times as they were", async () => {
    const folder = tempFolder({ "d/open": "", "d/program": "", "d/s/private": "" });
    const modes = { open: 0o666, program: 0o6755, s: 0o777, "s/private": 0o600 };
    for (const [name, mode] of Object.entries(modes)) chmodSync(join(folder, "d", name), mode);
    utimesSync(join(folder, "d/open"), 1000, 1000);
    writeFileSync(join(folder, "probe"), "", { mode: 0o777 });
    const allowed = statSync(join(folder, "probe")).mode & 0o777;
    await copyIn(folder, "d", "to");
    expect(Object.keys(modes).map((name) => statSync(join(folder, "to", name)).mode & 0o7777)).toEqual(
      Object.values(modes).map((mode) => mode & allowed),
    );
    expect(statSync(join(folder, "to/open")).mtimeMs).toBe(1_000_000);
  });
});

test("baton run copies on its own host, and a test knows a copy as one task", async () => {
  const cwd = tempFolder({
    "f.yaml":
      "tasks: { keep: { copy: { from: in, to: out }, retry: { attempts: 2 } } }\noutputs: { n: '${{ tasks.keep.output.bytes }}' }",
    "f.test.yaml": `cases:
  - { name: usual, expect: { path: [keep] } }
  - { name: again, mocks: { keep: [{ error: full }, { output: { bytes: 5 } }] }, expect: { path: [keep, keep], outputs: { n: 5 } } }`,
    "in/a": "abc",
  });
  const [run, tested] = await Promise.all([
    baton(["run", "f.yaml", "--json"], { cwd }),
    baton(["test", "f.test.yaml"], { cwd }),
  ]);
  expect([JSON.parse(run.stdout).output, filesIn(join(cwd, "out"))]).toEqual([{ n: 3 }, { a: "abc" }]);
  expect(tested.code, tested.stdout).toBe(0);
});

test("a folder goes from agent to agent to server, with its modes and links", async () => {
  const server = await startServer();
  const [one, two] = await Promise.all([startAgent(server, "one"), startAgent(server, "two")]);
  const [source, bytes] = [tempFolder({ [`deep/${ODD}`]: "1" }), randomBytes(9_000_000)];
  writeFileSync(join(source, "big"), bytes);
  chmodSync(join(source, "big"), 0o700);
  symlinkSync("deep", join(source, "link"));
  const run = await startFlow(
    server,
    `tasks:
  there: { copy: { from: { agent: one, path: ${source} }, to: { agent: two, path: got } } }
  back: { copy: { from: { agent: two, path: got }, to: ${one.cwd}/end } }`,
  );
  const { attempts } = await run.ended();
  expect(attempts.slice(0, 3)).toMatchObject([
    { status: "succeeded", output: { path: join(two.data, "work", run.id, "got"), files: 2, bytes: 9_000_001 } },
    { task: "there.receive", agent: "two" },
    { task: "there.send", agent: "one" },
  ]);
  const end = join(one.cwd, "end");
  expect([readFileSync(join(end, "big")).equals(bytes), statSync(join(end, "big")).mode & 0o777]).toEqual([
    true,
    0o700,
  ]);
  expect([readlinkSync(join(end, "link")), readFileSync(join(end, "deep", ODD), "utf8")]).toEqual(["deep", "1"]);
  expect((await run.get("/test")).text).toContain("path: [ there, back ]");
});

test("a copy between agents outlasts a server's restart, and a canceled one leaves nothing", async () => {
  const server = await startServer({ args: ["--agent-lease", "20s"] });
  const proxy = await startProxy(server.url);
  const [{ cwd }] = await Promise.all([startAgent(server, "one", { via: proxy.url }), startAgent(server, "two")]);
  const [target, bytes] = [tempFolder(), randomBytes(3_000_000)];
  writeFileSync(join(cwd, "big"), bytes);
  async function halfway(name) {
    const cut = new Promise((onCut) => proxy.cutAt('"n":3,', "before", { onCut: () => onCut(proxy.goDown()) }));
    const run = await startFlow(
      server,
      `tasks: { c: { copy: { from: { agent: one, path: ${cwd}/big }, to: { agent: two, path: ${target}/${name} } } } }`,
    );
    await cut;
    await eventually(() => readdirSync(target).some((entry) => entry.startsWith(".baton-copy")));
    expect(existsSync(join(target, name))).toBe(false);
    return run;
  }
  const kept = await halfway("kept");
  await server.restart({ keepPort: true });
  proxy.isDown = false;
  expect([(await kept.ended()).status, readFileSync(join(target, "kept")).equals(bytes)]).toEqual(["succeeded", true]);

  const canceled = await halfway("canceled");
  await canceled.act("cancel");
  proxy.isDown = false;
  expect([(await canceled.ended()).status, readdirSync(target)]).toEqual(["canceled", ["kept"]]);
  const store = new Sqlite(join(server.data, "baton.db"), { readonly: true });
  await eventually(() => store.prepare("SELECT COUNT(*) FROM pieces").pluck().get() === 0).finally(() => store.close());
});
