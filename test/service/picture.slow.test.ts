import { EventEmitter } from "node:events";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { expect, onTestFinished, test } from "vitest";
import { EventStream } from "../../src/server/event-stream.ts";
import { listen } from "../../src/server/server.ts";
import { bearer, openGuarded } from "../access/rig.ts";
import { startMember } from "../cluster/member.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";

const WAITS = "tasks: { wait: { signal: go } }";

/** Gives a function that reads the next event, or undefined once the stream has ended. */
async function follow(url, id, key) {
  const response = await fetch(`${url}/v1/runs/${id}/events`, { headers: bearer(key) });
  expect(response.headers.get("content-type")).toContain("text/event-stream");
  const reader = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  onTestFinished(() => reader.cancel().catch(() => {}));
  return async () => {
    const { value } = await reader.read();
    return value && JSON.parse(value.data);
  };
}

async function openListening() {
  const server = await openGuarded();
  return { ...server, url: await listen(server.app, "127.0.0.1", 0) };
}

test("the stream gives the picture, then only what changes, with the very edges taken", async () => {
  const { url, key, apply, start, request } = await openListening();
  await apply(
    "twins",
    `
tasks:
  first: { set: {} }
  wait: { signal: go }
  fan: { split: {} }
  left: { set: {} }
  right: { set: {} }
  meet: { join: fan }
  last: { signal: more }
edges:
  - manual -> first -> wait
  - { from: wait, if: tasks.wait.output.n === 1, to: fan }
  - { from: wait, if: tasks.wait.output.n === 2, to: fan }
  - { from: wait, if: tasks.wait.output.n === 3, to: fan }
  - fan -> left -> meet
  - fan -> right -> meet -> last
`,
  );
  const { id } = await start("twins");
  const next = await follow(url, id, key);
  const { start: picture, rows } = await next();
  expect(rows).toMatchObject([
    { n: 1, status: "succeeded" },
    { n: 2, status: "running", holds: true },
  ]);
  await request("POST", `/v1/runs/${id}/signal`, { name: "go", data: { n: 2 } });
  const change = await next();
  expect(change).toMatchObject({ run: { status: "running" }, more: false });
  expect(change.rows.map(({ n }) => n)).toEqual([2, 3, 4, 5, 6, 7]);
  const taken = change.rows.flatMap(({ via, out }) => [via, out].flatMap((at) => picture.diagram.edges[at] ?? []));
  expect(taken.map(({ from, to, when }) => when ?? `${from} ${to}`)).toEqual([
    ...["first wait", "tasks.wait.output.n === 2"],
    ...["fan left", "left meet", "fan right", "right meet", "meet last"],
  ]);
});

test("a stream ends when its key is revoked, and when the server stops", async () => {
  const { url, key, apply, start, request, as, runtime } = await openListening();
  await apply("waits", WAITS);
  const { id } = await start("waits");
  const [revoked, kept] = [await follow(url, id, (await as("reader", "viewer")).key), await follow(url, id, key)];
  await Promise.all([revoked(), kept()]);
  await request("POST", "/v1/keys/revoke", { name: "reader" });
  await request("POST", `/v1/runs/${id}/pause`);
  expect(await revoked()).toBeUndefined();
  expect((await kept()).run.status).toBe("paused");
  runtime.stop();
  expect(await kept()).toBeUndefined();
});

test("a reader that is behind is sent nothing more, and is cut off at the end", async () => {
  const written = [];
  const response = Object.assign(new EventEmitter(), {
    writableNeedDrain: true,
    writableLength: 1,
    destroyed: false,
    writeHead() {},
    write: (text) => written.push(text),
    destroy: () => Object.assign(response, { destroyed: true }),
  });
  const stream = new EventStream(response, () => true);
  const sending = stream.send(1).then(() => stream.send(2));
  await new Promise(setImmediate);
  expect(written).toEqual(["data: 1\n\n"]);
  Object.assign(response, { writableNeedDrain: false }).emit("drain");
  await sending;
  expect(written).toHaveLength(2);
  stream.end();
  expect(response.destroyed).toBe(true);
});

test("an attempt's input and log hold no secret, and a limited key reads none of another flow's run", async () => {
  const { apply, start, request, as } = await openGuarded();
  await request("PUT", "/v1/secrets/token", { value: "hunter2-hunter2" });
  await apply(
    "tells",
    'tasks:\n  one: { run: echo $T, env: { T: "${{ secrets.token }}" } }\n  two: { run: echo second }',
  );
  const { id } = await start("tells");
  await request("GET", `/v1/runs/${id}?waitMs=60000`);
  const attempt = await request("GET", `/v1/runs/${id}/attempts/1`);
  expect(attempt.body).toMatchObject({ task: "one", status: "succeeded", input: { env: { T: expect.any(String) } } });
  const log = await request("GET", `/v1/runs/${id}/logs?attempt=1`);
  expect(log.body.entries.map(({ task }) => task)).toEqual(["one"]);
  expect(attempt.text + log.text).not.toContain("hunter2");
  expect((await request("GET", `/v1/runs/${id}/logs?attempt=1&after=${log.body.next}`)).body.more).toBe(false);
  expect((await request("GET", `/v1/runs/${id}/attempts/9`)).status).toBe(404);

  const limited = await as("limited", "viewer", { flows: ["other"] });
  for (const route of ["events", "attempts/1", "data"])
    expect((await limited("GET", `/v1/runs/${id}/${route}`)).status, route).toBe(403);
});

test("a run's history has its start once", async () => {
  const { apply, start, request } = await openGuarded();
  await apply("waits", WAITS);
  const { body } = await request("GET", `/v1/runs/${(await start("waits")).id}/history`);
  expect(body).toMatchObject([{ action: "started", by: "admin" }]);
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("a stream tells of what another server has changed", async () => {
    const database = await newDatabase(name);
    const [one, two] = [await startMember(database), await startMember(database)];
    await one.apply("waits", WAITS);
    const id = await one.start("waits");
    const next = await follow(two.url, id, two.key);
    expect((await next()).run.status).toBe("running");
    await one.request("POST", `/v1/runs/${id}/signal`, { name: "go" });
    expect((await next()).run.status).toBe("succeeded");
  });
});
