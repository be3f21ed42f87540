import { once } from "node:events";
import { connect } from "node:net";
import Fastify from "fastify";
import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { BodyBudget } from "../../src/runtime/body-budget.ts";
import { boundConnections } from "../../src/server/connections.ts";
import { boundUploads } from "../../src/server/uploads.ts";
import { isGone } from "../../src/service/http-exchange.ts";

const MIB = 1024 * 1024;
const PATIENT = { timeout: 20_000, interval: 5 };

/** The path's last part names the caller. */
async function serve(bound) {
  const app = Fastify({ bodyLimit: 10 * MIB, forceCloseConnections: true });
  const seen = [];
  app.addHook("onRequest", async (request) => {
    request.principal = { hasKey: true, namespace: "default", name: request.params.caller };
  });
  bound(app);
  app.addHook("preParsing", (request, _reply, _body, done) => {
    seen.push(request.raw);
    done();
  });
  app.post("/length/:caller", async ({ body }) => body.length);
  app.get("/wait/:caller", () => new Promise(() => {}));
  app.get("/much/:caller", async () => Buffer.alloc(64 * MIB));
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => app.close());
  async function open(text) {
    const [accepted, count] = [once(app.server, "connection"), seen.length];
    const client = connect(app.server.address().port, "127.0.0.1").on("error", () => {});
    onTestFinished(() => void client.destroy());
    const [socket] = await accepted;
    if (text) client.write(text);
    if (text) await expect.poll(() => seen.length, PATIENT).toBe(count + 1);
    return socket;
  }
  const post = async (caller, length) =>
    (await fetch(`${url}/length/${caller}`, { method: "POST", body: "x".repeat(length) })).json();
  return { open, post, seen };
}

const get = (path) => `GET ${path} HTTP/1.1\r\nhost: a\r\n\r\n`;
const half = (caller) =>
  `POST /length/${caller} HTTP/1.1\r\nhost: a\r\ncontent-type: text/plain\r\ncontent-length: ${4 * MIB}\r\n\r\n${"x".repeat(2 * MIB)}`;

test("bodies that together are far over the budget wait, and all arrive", async () => {
  const { post } = await serve((app) => boundUploads(app, DEFAULT_LIMITS, MIB, 3_600_000));
  const lengths = Array.from({ length: 8 }, (_, n) => 2 * MIB + n);
  expect(await Promise.all(lengths.map((length) => post("a", length)))).toEqual(lengths);
});

test("a caller's stalled uploads fill only its own share", async () => {
  const { open, post, seen } = await serve((app) => boundUploads(app, DEFAULT_LIMITS, 20 * MIB, 3_600_000));
  for (let count = 0; count < 8; count++) await open(half("a"));
  await expect.poll(() => seen.some((body) => body.isPaused()), PATIENT).toBe(true);
  expect(await post("b", 1.5 * MIB)).toBe(1.5 * MIB);
});

test("a stalled upload is closed once another waits for its room", async () => {
  const { open, seen } = await serve((app) => boundUploads(app, DEFAULT_LIMITS, MIB, 20));
  const stalled = await open(half("a"));
  await expect.poll(() => stalled.bytesRead, PATIENT).toBeGreaterThan(2 * MIB);
  await open(half("b"));
  await expect.poll(() => stalled.destroyed && seen[1].socket.bytesRead > 2 * MIB, PATIENT).toBe(true);
});

test("at the limit, a new connection replaces the oldest of whoever holds most", async () => {
  let warnings = 0;
  const { open } = await serve((app) => boundConnections(app, 4, () => warnings++));
  const sockets = [await open(get("/wait/few")), await open(), await open(), await open()];
  for (let count = 0; count < 4; count++) sockets.push(await open(get("/wait/many")));
  const kept = sockets.map(({ destroyed }) => !destroyed);
  expect([kept, warnings]).toEqual([[true, false, false, true, false, false, true, true], 1]);
});

test("a caller that takes none of its answer is closed, and one that waits for its answer is not", async () => {
  const { open } = await serve((app) => boundConnections(app, 10, () => {}));
  const [waiting, stalled] = [await open(get("/wait/a")), await open(get("/much/a"))];
  await expect.poll(() => stalled.writableLength, PATIENT).toBeGreaterThan(0);
  await Promise.all([waiting, stalled].map((socket) => once(socket.setTimeout(10), "timeout")));
  expect([waiting.destroyed, stalled.destroyed]).toEqual([false, true]);
});

test("large bodies are built in turn by their size in the heap, and a modest one passes them", async () => {
  const budget = new BodyBudget(2 ** 50);
  const [built, ends] = [[], {}];
  const send = (name, share) =>
    budget.hold(
      (admit) => admit(share * 2 ** 50).then(() => built.push(name)),
      () => new Promise((resolve) => (ends[name] = resolve)),
    );
  const all = [send("first", 0.5), send("huge", 3), send("third", 0.6), send("modest", 0.1)];
  for (const expected of [["first", "modest"], ["third"], ["huge"]]) {
    await expect.poll(() => expected.every((name) => ends[name]), PATIENT).toBe(true);
    expect(built.splice(0)).toEqual(expected);
    for (const name of expected) ends[name]();
  }
  await Promise.all(all);
});

test.each([
  ["waits as long as the last took, if a short one came meanwhile", true, 200],
  ["does not wait if nobody else was served", false, 0],
])("the next large body %s", async (_, hasCompany, waitMs) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const budget = new BodyBudget(2 ** 30);
  const build = async (admit) => {
    await admit(2 ** 29);
    const beganMs = performance.now();
    if (hasCompany) budget.noteShort();
    vi.advanceTimersByTime(200);
    return beganMs;
  };
  const first = await budget.hold(build, async (beganMs) => beganMs);
  const second = budget.hold(build, async (beganMs) => beganMs);
  await new Promise(setImmediate);
  await vi.runAllTimersAsync();
  expect((await second) - first).toBe(200 + waitMs);
});

test.each([
  ["passes one whose request lingers", 2 ** 20, true],
  ["waits even for that, if the heap has no room", 2 ** 50, false],
])("a large body %s", async (_, bytes, passes) => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const [budget, ends] = [new BodyBudget(bytes), []];
  const use = () => new Promise((resolve) => ends.push(resolve));
  for (const _ of [1, 2]) void budget.hold((admit) => admit(bytes), use);
  await vi.advanceTimersByTimeAsync(1000);
  expect(ends).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(5000);
  expect(ends).toHaveLength(passes ? 2 : 1);
  ends[0]();
  await vi.advanceTimersByTimeAsync(0);
  expect(ends).toHaveLength(2);
});

test("a caller that hangs up counts as gone at once, and its connection is closed in a later turn", async () => {
  const { open, seen } = await serve((app) => boundConnections(app, 10, () => {}));
  const socket = await open(get("/wait/a"));
  const request = { socket: seen[0].socket, principal: {} };
  expect(isGone(request)).toBe(false);
  socket.push(null);
  await once(socket, "end");
  expect([isGone(request), socket.destroyed]).toEqual([true, false]);
  await once(socket, "close");
});
