import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../../src/library/index.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { deferred, embedded, endless, startTask } from "./rig.ts";

describeStores((store) => {
  test("a run goes on in the next program, with the task that the last one had", async () => {
    const db = store === "SQLite" ? join(tempFolder(), "jobs.db") : await newDatabase(store);
    const [{ baton: first }, { perform, begun }] = [await embedded({ db }), endless()];
    const id = await startTask(first, "job", { value: 2n ** 60n });
    await first.work("job", perform);
    await begun;
    await first.close();

    const { baton: second, notes } = await embedded({ db });
    await second.work("job", (input) => input);
    const { output, attempts } = await second.wait(id);
    expect([output, attempts.length, notes]).toEqual([{ of: { value: 2n ** 60n } }, 1, []]);
  });
});

test("a schedule fires, and a command runs in its flow's folder", async () => {
  const text = `
triggers: { often: { schedule: "* * * * * *" } }
tasks:
  read: { run: cat beside.json, parse: json }
  tell: { worker: { queue: told, input: "\${{ tasks.read.output }}" } }`;
  const [{ baton }, told] = [await embedded(), deferred()];
  await baton.load(tempFolder({ "tick.yaml": text, "beside.json": '{"found": true}' }));
  await baton.work("told", told.resolve);
  expect([await told.promise, baton.url]).toEqual([{ found: true }, undefined]);
});

test("load names the flows in subfolders that it passes over, and takes them when asked", async () => {
  const { baton, notes } = await embedded();
  const folder = tempFolder({ "a.yaml": "tasks: { a: { delay: 1s } }", "more/b.yaml": "tasks: { b: { delay: 1s } }" });
  const names = async (source) => (await baton.load(source)).map(({ name }) => name);
  expect([await names(folder), await names({ folder, recursive: true })]).toEqual([["a"], ["a", "b"]]);
  expect(notes.splice(0)).toEqual([expect.stringContaining(`Passed over: ${folder}/more/b.yaml`)]);
});

test("with listen, it serves the console, and its runs to whoever has the folder's key", async () => {
  const { baton, data } = await embedded({ listen: { port: 0 } });
  const id = await startTask(baton, "seen");
  const [url, key] = ["server.url", "admin.key"].map((file) => readFileSync(join(data, file), "utf8").trim());
  expect(url).toBe(baton.url);
  expect(await (await fetch(`${url}/runs`)).text()).toContain("<html");
  expect((await fetch(`${url}/v1/runs/${id}`)).status).toBe(401);
  const answer = await fetch(`${url}/v1/runs/${id}`, { headers: { authorization: `Bearer ${key}` } });
  expect(await answer.json()).toMatchObject({ flow: "seen" });
});

test.each([
  [undefined, 401],
  [true, 200],
])(
  "with anonymousConductor %s, Conductor's API answers a caller without a key %i",
  async (anonymousConductor, status) => {
    const { baton } = await embedded({ listen: { port: 0, anonymousConductor } });
    expect((await fetch(`${baton.url}/api/metadata/workflow`)).status).toBe(status);
  },
);

test("what cannot be opened is refused with its cause, and leaves the store free", async () => {
  const { baton, data } = await embedded({ db: undefined, listen: { port: 0 } });
  const [db, port] = [join(data, "other.db"), Number(new URL(baton.url).port)];
  for (const [options, code, message] of [
    [{}, "unavailable", /Another Baton is using/],
    [{ db, listen: { port } }, "unavailable", /port is in use/],
    [{ db: join(data, "no/such.db") }, "unavailable", /Cannot open the store/],
    [{ data: join(data, "admin.key/below") }, "unavailable", /data folder/],
    [{ database: db }, "invalid", /"database"/],
    [{ limits: { payloadBytes: 0 } }, "invalid", /payloadBytes/],
    [{ log: false }, "invalid", /warn and error/],
    [{ secretsKey: "short" }, "invalid", /secretsKey/],
  ])
    await expect(open({ data, ...options })).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  await embedded({ db });
});

test("a log over its limit is told of once, and the task still succeeds", async () => {
  const { baton, notes } = await embedded({ limits: { logBytes: 10 } });
  await baton.work("loud", (_input, { log }) => ["short", "far too long", "more"].forEach(log));
  expect((await baton.wait(await startTask(baton, "loud"))).status).toBe("succeeded");
  expect(notes).toEqual([expect.stringMatching(/log of "only".*log-bytes=10/)]);
});
