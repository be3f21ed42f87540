import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { baton } from "../support/cli.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const PLAIN = "tasks: { a: { run: pwd, parse: text } }\noutputs: { in: '${{ tasks.a.output }}' }";
const until = (read) => expect.poll(read, { interval: 25, timeout: 30_000 });

async function serve(cwd, ...args) {
  const server = await startServer({ cwd, args });
  const get = async (path) => (await server.request("GET", `/v1/${path}`)).body;
  const start = async (flow) => (await server.request("POST", "/v1/runs", { flow })).body.id;
  const outputOf = async (id) => (await get(`runs/${id}?waitMs=30000`)).output;
  const versions = async () => (await get("flows")).map(({ name, version }) => `${name} ${version}`);
  return { server, get, start, outputOf, versions, run: async (flow) => outputOf(await start(flow)) };
}

function repoint(link, target) {
  symlinkSync(target, `${link}_tmp`);
  renameSync(`${link}_tmp`, link);
}

describe("a link to the folder", () => {
  const flow = (yaml) => `
tasks:
  wait: { signal: go }
  a: { run: cat version, parse: text }
  up: { run: cat version, cwd: .., parse: text }
  outside: { run: cat version, cwd: ../../shared, parse: text }
  keep: { copy: { from: version, to: ../../shared/copied } }
  kept: { run: cat copied, cwd: ../../shared, parse: text }
edges: [wait -> a -> up -> outside -> keep -> kept]
outputs: { saw: "${yaml} \${{ ['a', 'up', 'outside', 'kept'].map((name) => tasks[name].output).join(' ') }}" }`;
  const release = (n, yaml) => ({
    [`releases/${n}/flows/f.yaml`]: flow(yaml),
    [`releases/${n}/flows/version`]: `${n}`,
    [`releases/${n}/version`]: `${n}`,
  });

  test("is followed, and a run under way keeps its own release for as long as that is there", async () => {
    const cwd = tempFolder({ ...release(1, "old"), ...release(2, "new"), ...release(3, "new"), "shared/version": "s" });
    symlinkSync("releases/1", join(cwd, "current"));
    const { server, start, outputOf, versions } = await serve(cwd, "--flows", "current/flows");
    const finish = async (id) => {
      expect((await server.baton("signal", id, "go")).code).toBe(0);
      return (await outputOf(id)).saw;
    };
    const runs = [await start("f"), await start("f")];
    for (const n of [2, 3]) {
      repoint(join(cwd, "current"), `releases/${n}`);
      await until(versions).toEqual([`f ${n}`]);
      runs.push(await start("f"));
    }
    await server.restart();
    expect(await versions()).toEqual(["f 3"]);
    expect([await finish(runs[0]), await finish(runs[2]), await finish(runs[3])]).toEqual([
      "old 1 1 s 1",
      "new 2 2 s 2",
      "new 3 3 s 3",
    ]);
    rmSync(join(cwd, "releases/1"), { recursive: true });
    expect(await finish(runs[1])).toBe("old 3 3 s 3");
  });

  test("leaves a file trigger with what it has fired for", async () => {
    const source = `triggers: { t: { file: { path: inbox/*, stable: 0s } } }\n${PLAIN}`;
    const cwd = tempFolder({ "1/f.yaml": source, "2/f.yaml": source, "inbox/a": "" });
    for (const n of ["1", "2"]) symlinkSync("../inbox", join(cwd, n, "inbox"));
    symlinkSync("1", join(cwd, "current"));
    const { get, versions } = await serve(cwd, "--flows", "current");
    const fired = async () => (await get("triggers/f/t")).record.map(({ subject }) => subject.at(-1));
    await until(fired).toEqual(["a"]);
    repoint(join(cwd, "current"), "2");
    await until(versions).toEqual(["f 2"]);
    writeFiles(cwd, { "inbox/b": "" });
    await until(fired).toEqual(["b", "a"]);
  });

  test("may be Kubernetes' ..data", async () => {
    const source = (n) =>
      `tasks: { a: { run: cat version, parse: text } }\noutputs: { saw: "${n} \${{ tasks.a.output }}" }`;
    const cwd = tempFolder(
      Object.fromEntries(
        [1, 2].flatMap((n) => [
          [`map/..${n}/f.yaml`, source(n)],
          [`map/..${n}/version`, `${n}`],
        ]),
      ),
    );
    symlinkSync("..1", join(cwd, "map/..data"));
    for (const name of ["f.yaml", "version"]) symlinkSync(`..data/${name}`, join(cwd, "map", name));
    const { run, versions } = await serve(cwd, "--flows", "map", "--recursive");
    repoint(join(cwd, "map/..data"), "..2");
    rmSync(join(cwd, "map/..1"), { recursive: true });
    await until(versions).toEqual(["f 2"]);
    expect(await run("f")).toEqual({ saw: "2 2" });
  });
});

describe("a flow's file", () => {
  const source = `triggers: { tick: { schedule: "@yearly" }, t: { file: { path: ../inbox/*, stable: 0s } } }\n${PLAIN}`;

  test("may be away, empty or half written, and its folder away, and its triggers stay as they were", async () => {
    const cwd = tempFolder({ "flows/f.yaml": source, "inbox/a": "" });
    const { server, get, versions } = await serve(cwd, "--flows", "flows");
    const fired = async () => (await get("triggers/f/t")).record.map(({ subject }) => subject.at(-1));
    await until(fired).toEqual(["a"]);
    await server.request("POST", "/v1/triggers/f/tick/disable");

    writeFiles(cwd, { "flows/f.yaml": "" });
    await server.process.printed(/f\.yaml:1:1/);
    renameSync(join(cwd, "flows"), join(cwd, "away"));
    await server.process.printed(/Cannot read .*flows/);
    expect(await versions()).toEqual(["f 1"]);
    writeFiles(cwd, { "flows/f.yaml": PLAIN });
    await until(versions).toEqual(["f 2"]);
    rmSync(join(cwd, "flows/f.yaml"));
    await server.restart();
    expect(await versions()).toEqual([]);

    writeFiles(cwd, { "flows/f.yaml": source, "inbox/b": "" });
    await until(versions).toEqual(["f 3"]);
    await until(fired).toEqual(["b", "a"]);
    expect((await get("triggers/f/tick")).enabled).toBe(false);
  });

  test("that comes back as it was approved needs no second approval", async () => {
    const cwd = tempFolder({ "flows/f.yaml": PLAIN });
    const { server, get, versions } = await serve(cwd, "--flows", "flows", "--approve-definitions");
    await server.baton("submissions", "approve", (await get("submissions"))[0].id);
    expect(await versions()).toEqual(["f 1"]);
    rmSync(join(cwd, "flows/f.yaml"));
    await server.restart();
    writeFiles(cwd, { "flows/f.yaml": PLAIN });
    await until(versions).toEqual(["f 1"]);
  });

  test("keeps its folder through apply, until it is deleted", async () => {
    const cwd = tempFolder({ "flows/f.yaml": source, "flows/z.yaml": `name: g\n${PLAIN}`, "g.yaml": PLAIN });
    writeFiles(cwd, { "f.yaml": `${source}\ndescription: Edited` });
    const { server, run } = await serve(cwd, "--flows", "flows");
    expect((await server.baton("apply", "flows")).stdout).toBe("f: unchanged, version 1\ng: unchanged, version 1\n");
    expect((await server.baton("apply", "f.yaml")).stdout).toBe("f: saved as version 2\n");
    const id = (await server.request("POST", "/v1/runs", { flow: "f", trigger: "tick" })).body.id;
    expect((await server.request("GET", `/v1/runs/${id}?waitMs=30000`)).body.output.in).toBe(join(cwd, "flows"));
    expect((await server.baton("apply", "g.yaml")).stderr).toContain('add "name: g" to g.yaml');
    rmSync(join(cwd, "flows/z.yaml"));
    await server.baton("apply", "g.yaml");
    expect((await run("g")).in).toContain(join(server.data, "work"));
  });
});

describeDatabases(["PostgreSQL"], (name) => {
  test("a server that has a flow's file puts back what another removed for want of it", async () => {
    const [cwd, db] = [tempFolder({ "flows/f.yaml": PLAIN }), await newDatabase(name)];
    const { server, versions } = await serve(cwd, "--flows", "flows", "--db", db);
    // The first server sees nothing of this.
    process.kill(server.pid, "SIGSTOP");
    try {
      renameSync(join(cwd, "flows"), join(cwd, "away"));
      mkdirSync(join(cwd, "flows"));
      const other = await serve(tempFolder(), "--flows", join(cwd, "flows"), "--db", db);
      expect(await other.versions()).toEqual([]);
      await other.server.kill();
      renameSync(join(cwd, "away"), join(cwd, "flows"));
    } finally {
      process.kill(server.pid, "SIGCONT");
    }
    await until(versions).toEqual(["f 1"]);
  });
});

describe("subfolders", () => {
  const BROKEN = "tasks:\n  a: [";
  function project(more = {}) {
    const cwd = tempFolder({
      "flows/top.yaml": PLAIN,
      "flows/team (EU)/deep/inner.YML": PLAIN,
      "flows/team (EU)/deep/inner.test.YML":
        "cases: [{ name: runs, mocks: { a: { output: x } }, expect: { status: succeeded } }]",
      "flows/ci/compose.yaml": "services: { db: { image: x } }",
      "flows/ci/playbook.yaml": "- hosts: all\n  tasks: []",
      "flows/ci/chart.yaml": "{{ if .Values.a }}\nkind: [",
      "flows/.git/hidden.yaml": BROKEN,
      "flows/node_modules/x/dependency.yaml": BROKEN,
      "outside.yaml": BROKEN,
      ...more,
    });
    symlinkSync("..", join(cwd, "flows/ci/loop"));
    symlinkSync("..", join(cwd, "flows/up"));
    symlinkSync("team (EU)", join(cwd, "flows/alias"));
    return cwd;
  }

  test("check and test read each once, and leave out what is no flow", async () => {
    const cwd = project();
    expect(await baton(["check", "flows"], { cwd })).toMatchObject({
      code: 0,
      stdout: "flows/top.yaml: ok\nflows/team (EU)/deep/inner.YML: ok\n",
    });
    expect((await baton(["test", "flows"], { cwd })).stdout).toContain("1 passed, 0 failed");
  });

  test("check passes over other YAML beside the flows, but not a flow with a typo", async () => {
    const other = await baton(["check", "flows"], { cwd: project({ "flows/compose.yaml": "name: x\nservices: {}" }) });
    expect(other).toMatchObject({ code: 0, stderr: expect.stringContaining("Passed over flows/compose.yaml") });
    expect((await baton(["check", "flows"], { cwd: project({ "flows/typo.yaml": "taks: {}" }) })).code).toBe(2);
  });

  test("check tells of two files that hold one flow", async () => {
    expect(await baton(["check", "flows"], { cwd: project({ "flows/archive/top.yaml": PLAIN }) })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('flows/top.yaml and flows/archive/top.yaml both hold "top"'),
    });
  });

  test("check fails for a flow in one, however it is broken or written", async () => {
    const broken = {
      "flows/a/syntax.yaml": BROKEN,
      "flows/a/inline.yaml": '{ "tasks": { a: { runn: x } } }',
      "flows/a/windows.yaml": "\uFEFFtasks:\r\n  a: { runn: x }\r\n",
      "flows/a/latin.yaml": Buffer.from("tasks: { a: { run: M\xfcller } }", "latin1"),
    };
    const { code, stderr } = await baton(["check", "flows"], { cwd: project(broken) });
    expect([code, Object.keys(broken).filter((file) => !stderr.includes(file))]).toEqual([2, []]);
  });

  test("apply and --flows name the flows that they pass over, and take them with --recursive", async () => {
    const cwd = project();
    const passed = /only with --recursive\. Passed over: \S*flows\/team \(EU\)\/deep\/inner\.YML\W*\n/;
    const plain = await serve(cwd, "--flows", "flows");
    await plain.server.process.printed(passed);
    expect(await plain.server.baton("apply", "flows")).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(passed),
    });
    expect(await plain.versions()).toEqual(["top 1"]);
    await plain.server.baton("apply", "flows", "--recursive");
    expect(await plain.versions()).toEqual(["inner 1", "top 1"]);
    await plain.server.kill();

    const deep = await serve(cwd, "--flows", "flows", "--recursive");
    expect(await deep.run("inner")).toEqual({ in: join(cwd, "flows/team (EU)/deep") });
    writeFiles(cwd, {
      "flows/team (EU)/deep/inner.YML": "",
      "flows/new/added.yaml": PLAIN,
      "flows/old/top.yaml": PLAIN,
    });
    await deep.server.process.printed(/old\/top.yaml is not loaded, since top.yaml/);
    await until(deep.versions).toEqual(["added 1", "inner 2", "top 1"]);
    await deep.server.kill();
    expect(await (await serve(cwd, "--flows", "flows")).versions()).toEqual(["top 1"]);
  });
});
