import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { findServer } from "../../src/cli/client.ts";
import { baton, startBaton } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const json = ({ stdout }) => JSON.parse(stdout);

test("apply, start, runs, show and logs", async () => {
  const flow = "inputs: { n: { type: integer } }\ntasks: { say: { run: [echo, '${{ inputs.n + 1 }}'] } }";
  const server = await startServer({ files: { "f.yaml": flow, "no.yaml": "tasks: { no: { fail: because } }" } });
  expect((await server.baton("apply", "f.yaml", "no.yaml")).stdout).toBe(
    "f: saved as version 1\nno: saved as version 1\n",
  );
  expect((await server.baton("apply", "./f.yaml")).stdout).toBe("f: unchanged, version 1\n");

  const good = await server.baton("start", "f", "--input", "n=41", "--wait", "--json");
  expect([good.code, json(good)]).toMatchObject([0, { status: "succeeded", input: { n: 41 } }]);
  const bad = await server.baton("start", "no", "--wait");
  expect([bad.code, bad.stdout]).toEqual([1, expect.stringMatching(/no failed in \S+: because/)]);

  const { attempts, signals, ...summary } = json(good);
  expect(json(await server.baton("runs", "--json"))).toEqual([expect.objectContaining({ flow: "no" }), summary]);
  expect(json(await server.baton("runs", "--json", "--status", "succeeded"))).toEqual([summary]);
  expect(json(await server.baton("show", summary.id.slice(-8), "--json"))).toEqual(json(good));
  expect(json(await server.baton("logs", summary.id, "--json"))).toMatchObject([
    { attempt: attempts[0].id, text: "42\n" },
  ]);
});

test("runs reads as many pages as --count needs, and says when it leaves some out", async () => {
  const server = await startServer({ files: { "f.yaml": "tasks: { a: { delay: 1h } }" }, args: ["--flows", "."] });
  const started = await Promise.all(
    Array.from({ length: 205 }, () => server.request("POST", "/v1/runs", { flow: "f" })),
  );
  const ids = started
    .map(({ body }) => body.id)
    .sort()
    .reverse();
  const all = await server.baton("runs", "--json", "--count", "205");
  expect([json(all).map(({ id }) => id), all.stderr]).toEqual([ids, ""]);
  const some = await server.baton("runs", "--json");
  expect([json(some).length, some.stderr]).toEqual([100, expect.stringContaining("--count")]);
});

test("logs -f prints as the run goes, and start --wait exits with 130 when it is canceled", async () => {
  const flow = "tasks: { a: { run: 'echo one; until [ -e go ]; do sleep 0.05; done; echo two' }, b: { delay: 1h } }";
  const server = await startServer({ files: { "f.yaml": flow }, args: ["--flows", "."] });
  const waiting = startBaton(["start", "f", "--wait"], { cwd: server.cwd });
  const [, id] = await waiting.printed(/Started the run (\S+)\n/);
  const [following, abandoned] = [0, 1].map(() => startBaton(["logs", "-f", id], { cwd: server.cwd }));
  await Promise.all([following.printed(/one/), abandoned.printed(/one/)]);
  abandoned.child.stdout.destroy();
  writeFiles(server.cwd, { go: "" });
  await following.printed(/two/);
  expect(await abandoned.ended).toMatchObject({ code: 0, stderr: "" });
  expect((await server.baton("cancel", id)).code).toBe(0);
  expect(await following.ended).toMatchObject({ code: 0, stdout: "a | one\na | two\n" });
  expect((await waiting.ended).code).toBe(130);
});

test("mistakes exit with 2, and change nothing", async () => {
  const files = {
    "f.yaml": "triggers: { go: { manual: { confirm: true } } }\ntasks: { a: { delay: 1h } }",
    "new.yaml": "tasks: { a: { delay: 1h } }",
    "broken.yaml": "tasks:\n  a: { delay: 5 }",
  };
  const server = await startServer({ files });
  await server.baton("apply", "f.yaml");
  for (const [line, message] of [
    ["apply new.yaml broken.yaml", /broken.yaml:2:15/],
    ["apply new.yaml missing.yaml", /Cannot read missing.yaml/],
    ["start new", /no flow "new"/],
    ["start f", /Add --yes/],
    ["start f --yes --input x=1", /Unknown input "x"/],
    ["runs --status done", /status: .*succeeded/],
    ["show abc", /no run "abc"/],
    ["logs ../flows", /no run of "\.\." with the key "flows"/],
    ["logs flows", /not a run's id/],
    ["cancel abc --server localhost:1", /http:\/\//],
  ]) {
    const result = await server.baton(...line.split(" "), "--json");
    expect([line, result.code, json(result).error]).toEqual([line, 2, expect.stringMatching(message)]);
  }
  expect((await server.request("GET", "/v1/flows")).body.map(({ name }) => name)).toEqual(["f"]);
  expect((await server.request("GET", "/v1/runs")).body).toEqual([]);
});

test("a wrong key and a server that is down each get one clear line", async () => {
  const server = await startServer();
  const elsewhere = tempFolder();
  expect((await baton(["runs", "--data", server.data], { cwd: elsewhere })).stdout).toBe("No runs.\n");
  const withKey = (key) => baton(["runs", "--server", server.url], { cwd: elsewhere, env: { BATON_KEY: key } });
  expect((await withKey(server.key)).code).toBe(0);
  expect(await withKey("wrong")).toMatchObject({ code: 1, stderr: "The key or token is not valid.\n" });
  expect(await withKey("")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^There is no key.*BATON_KEY.*\n$/),
  });
  await server.kill();
  expect(await server.baton("runs")).toMatchObject({
    code: 1,
    stderr: `No answer from ${server.url}: nothing listens there. Is "baton serve" running?\n`,
  });
});

test("another kind of server is named as such, and its redirect is not followed", async () => {
  const paths = [];
  const other = createServer(({ url }, response) => {
    paths.push(url);
    response.writeHead(302, { location: "/login" }).end("<html>");
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void other.close());
  await once(other, "listening");
  const url = `http://127.0.0.1:${other.address().port}/behind/`;
  const { code, stderr } = await baton(["show", "ab", "--server", url], { cwd: tempFolder(), env: { BATON_KEY: "k" } });
  expect([code, stderr, paths]).toEqual([1, expect.stringContaining("not as Baton does"), ["/behind/v1/runs/ab"]]);
});

// These only choose a key. They connect to nothing.
describe("the data folder's key", () => {
  function inFolderWithKey() {
    const [before, folder] = [process.cwd(), tempFolder({ ".baton/admin.key": "local\n" })];
    process.chdir(folder);
    onTestFinished(() => process.chdir(before));
    return join(folder, ".baton");
  }

  test.each(["http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"])("goes to %s", (server) => {
    inFolderWithKey();
    expect(findServer({ server }, undefined).key).toBe("local");
  });

  test.each(["https://baton.example", "http://127.0.0.1.example", "http://localhost@baton.example"])(
    "goes to %s only with --data",
    (server) => {
      const data = inFolderWithKey();
      expect(() => findServer({ server }, undefined)).toThrow(/needs a key/);
      expect(findServer({ server, data }, undefined).key).toBe("local");
      expect(findServer({ server }, "given").key).toBe("given");
    },
  );
});
