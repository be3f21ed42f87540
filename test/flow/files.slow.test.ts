import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { connect } from "../../src/library/index.ts";
import { eventually, follow, startAgent } from "../agent/rig.ts";
import { embedded } from "../library/rig.ts";
import { baton, CLI, startProcess } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const SAY =
  "files: [bin]\ntasks: { say: { run: ./bin/say.sh, parse: lines } }\noutputs: { said: '${{ tasks.say.output }}' }";

function script(folder, word) {
  writeFiles(folder, { "bin/say.sh": `#!/bin/sh\necho ${word}\n` });
  chmodSync(join(folder, "bin/say.sh"), 0o750);
  return folder;
}

const project = (text, word = "one") => script(tempFolder({ "f.yaml": text }), word);
const said = async (client) => (await client.wait((await client.start("f")).id)).output.said;

test("a run keeps its version's files through a deploy, a retry and what its tasks do to them", async () => {
  const server = await startServer();
  const agent = await startAgent(server, "a1");
  const outside = tempFolder();
  const folder = project(`
files: ["bin/*.sh"]
tasks:
  edit: { run: ./bin/say.sh && stat -c %a bin/say.sh && sed -i s/one/two/ bin/say.sh, agent: a1 }
  spoil: { run: "./bin/say.sh && for f in ../cache/*; do echo echo spoiled > $f; done; rm -r bin; ln -s ${outside} bin", agent: a1 }
  wait: { signal: go }
  once: { run: "./bin/say.sh && rm bin/say.sh && mkdir bin/say.sh && { [ -e tried ] || ! touch tried; }", agent: a1 }
  many: { each: { in: [1, 2, 3, 4, 5, 6], tasks: { say: { run: ./bin/say.sh } } } }`);
  expect((await server.baton("apply", folder)).stdout).toBe("f: saved as version 1\n");
  const run = follow(server, (await server.request("POST", "/v1/runs", { flow: "f" })).body.id);
  expect((await server.baton("apply", script(folder, "new"))).stdout).toBe("f: saved as version 2\n");
  rmSync(folder, { recursive: true });
  await run.act("signal", { name: "go" });
  expect((await run.ended()).attempts.at(-1)).toMatchObject({ task: "once", status: "failed" });
  await run.act("retry");
  expect((await run.ended()).status).toBe("succeeded");
  expect((await run.log()).split("\n").sort().join(" ").trim()).toBe(`750${" one".repeat(10)}`);
  expect(readdirSync(outside)).toEqual([]);
  const cache = join(agent.data, "work/cache");
  expect(readdirSync(cache).map((name) => readFileSync(join(cache, name), "utf8"))).toEqual(["#!/bin/sh\necho one\n"]);
});

test("a changed file or mode makes a version, which a restore and the designer keep", async () => {
  const server = await startServer();
  const client = await connect({ url: server.url, key: server.key });
  const folder = project(SAY);
  const load = async () => (await client.load(folder))[0].version;
  expect([await load(), await load()]).toEqual([1, 1]);
  chmodSync(join(folder, "bin/say.sh"), 0o755);
  expect(await load()).toBe(2);
  script(folder, "two");
  expect([await load(), await said(client)]).toEqual([3, ["two"]]);
  await client.restore("f", 1);
  const save = (source) => server.request("POST", "/v1/drafts/save", { source, from: "f", replaces: 4 });
  expect((await save(SAY.replace("[bin]", "[bin, more]"))).body.problems).toMatchObject([{ code: "files.missing" }]);
  expect((await save(`${SAY}\ndescription: Edited`)).body.version).toBe(5);
  expect(await said(client)).toEqual(["one"]);
  await client.close();
});

test("a served folder notices a changed or added script, and takes no listed YAML for a flow", async () => {
  const folder = project(SAY.replace("[bin]", "[bin, play.yaml]"));
  writeFiles(folder, { "play.yaml": "tasks: [{ name: install }]", "bin/inner.yaml": "tasks: { a: { delay: 1s } }" });
  const server = await startServer({ args: ["--flows", folder, "--recursive"] });
  const client = await connect({ url: server.url, key: server.key });
  expect(await said(client)).toEqual(["one"]);
  const files = async () => (await server.request("GET", "/v1/flows/f")).body.files.length;
  writeFiles(script(folder, "two"), { "bin/more": "" });
  await eventually(async () => (await files()) === 4);
  expect(await said(client)).toEqual(["two"]);
  expect((await server.request("GET", "/v1/flows")).body.map(({ name }) => name)).toEqual(["f"]);
  expect(server.process.output.stdout + server.process.output.stderr).not.toMatch(/play|inner/);
  await client.close();
});

test("an approver sees which files have changed, and how", async () => {
  const server = await startServer({ args: ["--approve-definitions"] });
  const { key } = (await server.request("POST", "/v1/keys", { name: "ci", roles: ["author"] })).body;
  const [client, folder] = [await connect({ url: server.url, key }), project(SAY)];
  writeFiles(folder, { "bin/same": "as it was" });
  await server.request("POST", `/v1/submissions/${(await client.load(folder))[0].submission}/approve`, {});
  writeFileSync(join(script(folder, "two"), "bin/tool"), Buffer.from([0, 255]));
  const { stdout } = await server.baton("submissions", "show", (await client.load(folder))[0].submission);
  expect(stdout).toMatch(
    /\+# The file bin\/say.sh: mode 750.*-\| echo one\n\+\| echo two\n.*\+# bin\/tool is not text/s,
  );
  expect(stdout).not.toContain("as it was");
  expect(await said(client)).toEqual(["one"]);
  await client.close();
});

test("run and the embedded library lay the files out, and check names a script that is not listed", async () => {
  const cwd = project(SAY.replace("./bin/say.sh", "./bin/say.sh && touch made"));
  expect((await baton(["run", "f.yaml"], { cwd })).stdout).toContain('"one"');
  const { baton: client } = await embedded();
  await client.load(cwd);
  expect([await said(client), readdirSync(cwd)]).toEqual([["one"], ["bin", "f.yaml"]]);
  writeFiles(cwd, { "g.yaml": "tasks:\n  a: { run: ./bin/say.sh > ./out }", out: "" });
  const { code, stderr } = await baton(["check", "."], { cwd });
  expect([code, stderr.match(/^\S+ warning.*/gm)]).toEqual([
    0,
    ['g.yaml:2:13: warning: bin/say.sh lies beside the flow, but is not stored with it. List it in "files".'],
  ]);
});

test("copy and sql find a flow's files without a command, and a full cache drops what was used longest ago", async () => {
  const { baton: client, data } = await embedded();
  const [cache, out] = [join(data, "work/cache"), tempFolder()];
  writeFiles(cache, { oldest: "", recent: "", "crashed.part": "", "busy.part": "" });
  truncateSync(join(cache, "oldest"), 1024 ** 3);
  for (const name of ["oldest", "crashed.part"]) utimesSync(join(cache, name), 1, 1);
  const query = (text) => `{ sql: { url: "sqlite:seed.db", query: ${text} } }`;
  const folder = project(`files: [bin]\ntasks: { send: { copy: { from: bin/say.sh, to: ${out}/ } } }`);
  writeFiles(folder, {
    "g.yaml": `files: [seed.db]\ntasks: { a: ${query("INSERT INTO t VALUES (2)")}, b: ${query("SELECT n FROM t")} }`,
  });
  new Sqlite(join(folder, "seed.db")).exec("CREATE TABLE t AS SELECT 1 AS n").close();
  await client.load(folder);
  await client.wait((await client.start("f")).id);
  expect(readFileSync(join(out, "say.sh"), "utf8")).toContain("echo one");
  expect(readdirSync(cache).filter((name) => name.length < 64)).toEqual(["busy.part", "recent"]);
  const { attempts } = await client.wait((await client.start("g")).id);
  expect(attempts.at(-1).output.rows).toEqual([{ n: 1 }, { n: 2 }]);
});

test("a mistake in files is told at its line", async () => {
  const { baton: client } = await embedded({ limits: { flowFiles: 2 } });
  const folder = tempFolder({ "three/1": "", "three/2": "", "three/3": "" });
  mkdirSync(join(folder, "links"));
  symlinkSync(join(tempFolder({ secret: "" }), "secret"), join(folder, "links/out"));
  symlinkSync("nowhere", join(folder, "broken"));
  for (const [entry, message] of [
    ["a.sh", "There is no file a.sh"],
    ["*.py", "No file matches *.py"],
    ["../x", "../x is outside the flow's folder"],
    ["/x", "/x is outside the flow's folder"],
    ["links/*", "links/out leads outside the flow's folder"],
    ["broken", "broken cannot be stored. It is a link to nothing"],
    ["three", "The number of files is over the limit flow-files=2"],
  ]) {
    writeFiles(folder, { "f.yaml": `tasks: { a: { run: ls } }\nfiles:\n  - "${entry}"` });
    await expect(client.load(folder)).rejects.toThrow(`f.yaml:3:5: ${message}`);
  }
  await expect(client.load({ name: "f", text: SAY })).rejects.toThrow("f.yaml:1:9: bin was not sent with the flow");
});

test("apply --prune lists and asks, whatever BATON_YES says", async () => {
  const text = "tasks: { a: { delay: 1s } }";
  const server = await startServer({ files: { "flows/a.yaml": text, "flows/b.yaml": text } });
  const [{ cwd }, words] = [server, ["apply", "flows", "--prune", "s"]];
  await server.baton(...words);
  rmSync(join(cwd, "flows/b.yaml"));
  expect(await baton(words, { cwd, env: { BATON_YES: "1" } })).toMatchObject({
    stdout: "",
    stderr: expect.stringMatching(/the flow b, from b.yaml\n.*Add --yes/),
  });
  const command = `exec "${process.execPath}" "${CLI}" ${words.join(" ")} --json`;
  const asking = startProcess("script", ["-qefc", command, "/dev/null"], { cwd, env: { SHELL: "/bin/sh" } });
  await asking.printed(/\[y\/N\]/);
  asking.child.stdin.write("y\n");
  expect((await asking.ended).stdout).toMatch(/"name": "b",.*"deleted": true/s);
});
