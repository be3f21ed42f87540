import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { httpExecutor } from "../../src/tasks/http.ts";
import { systemNetwork } from "../../src/tasks/http-connection.ts";
import { sendHttp } from "../../src/tasks/http-send.ts";
import { start } from "./context.ts";

const limits = { ...DEFAULT_LIMITS, payloadBytes: 10_000 };
const executor = httpExecutor({ limits });
const send = (input) => start(executor, input).outcome;
const get = (url, options) =>
  sendHttp({ url, method: "GET", headers: [] }, { limits, signal: new AbortController().signal, ...options });

async function mock(answer = (response) => response.end()) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    answer(response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, port, requests };
}

const answering = (status, headers, body) => mock((response) => response.writeHead(status, headers).end(body));

test("JSON travels both ways in UTF-8 with its digits", async () => {
  const json = '{"id":9007199254740993,"text":"– 漢字 😀"}';
  const { url, requests } = await answering(201, { "content-type": "application/problem+json" }, json);
  const outcome = await send({ url, body: parseJson(json), headers: { "Content-Length": "1" } });
  const headers = { "content-length": String(Buffer.byteLength(json)), "content-type": "application/json" };
  expect(requests).toMatchObject([{ method: "POST", body: json, headers }]);
  expect(outcome).toMatchObject({ status: "succeeded", output: { status: 201, body: parseJson(json) } });
});

test("a string body, a method, headers and a query are sent as given", async () => {
  const { url, requests } = await mock();
  const headers = { "Content-Type": "text/csv", "X-Count": 3, "X-Name": "漢" };
  await send({ url: `${url}/p?s=a%20b#top`, method: "put", body: "a,b", headers, query: { q: "x&y=é", n: [1, 2] } });
  expect(requests).toMatchObject([{ method: "PUT", url: "/p?s=a%20b&q=x%26y%3D%C3%A9&n=1&n=2", body: "a,b" }]);
  expect(requests[0].headers).toMatchObject({ "content-type": "text/csv", "x-count": "3" });
  expect(Buffer.from(requests[0].headers["x-name"], "latin1").toString()).toBe("漢");
});

test("a login in the URL becomes basic authentication", async () => {
  const { url, requests } = await mock();
  await send({ url: url.replace("//", "//me:p%40ss@") });
  expect(requests).toMatchObject([{ method: "GET", headers: { authorization: `Basic ${btoa("me:p@ss")}` } }]);
});

test("another status fails and keeps the response", async () => {
  const { url } = await answering(503, { "x-a": ["1", "2"], "set-cookie": ["a=1", "b=2"] }, "[1]");
  expect(await send({ url })).toMatchObject({
    status: "failed",
    error: "The server answered 503 Service Unavailable",
    output: { status: 503, headers: { "x-a": "1, 2", "set-cookie": ["a=1", "b=2"] }, body: "[1]" },
  });
  expect(await get(url)).toMatchObject({ reason: "Service Unavailable", headers: { "x-a": ["1", "2"] } });
});

test.each([
  [{ "content-type": "text/plain; charset=ISO-8859-1" }, Buffer.from([0xe9]), "é"],
  [{ "content-type": "text/plain; charset=nonsense" }, "é", "é"],
  [{ "content-type": "application/json" }, "\ufeff[1]", [1]],
  [{ "content-type": "application/json" }, "<html>", "<html>"],
  [{ "content-encoding": "gzip" }, gzipSync("packed"), "packed"],
])("a body with %j is read", async (headers, body, expected) => {
  expect((await send({ url: (await answering(200, headers, body)).url })).output.body).toEqual(expected);
});

test("a response over the limit fails, whether endless or compressed", async () => {
  const endless = await mock((response) => response.write("x".repeat(20_000)));
  const packed = await answering(200, { "content-encoding": "gzip" }, gzipSync("x".repeat(1e6)));
  for (const { url } of [endless, packed]) expect((await send({ url })).error).toContain("payload-bytes=10000");
});

test("a request whose connection breaks is not sent again", async () => {
  const { url, requests } = await mock((response) => response.destroy());
  const { error } = await send({ url: `${url}/secret` });
  expect([error, requests.length]).toEqual([`The request to ${url} failed: other side closed`, 1]);
});

test("a line break cannot add a header", async () => {
  const { url, requests } = await mock();
  expect((await send({ url, headers: { a: "1\r\nb: 2" } })).error).toContain("invalid a header");
  expect(requests).toEqual([]);
});

test("a server that does not speak TLS fails an https request", async () => {
  const { url, requests } = await mock();
  expect((await send({ url: url.replace("http", "https") })).error).toMatch(/SSL|TLS/);
  expect(requests).toEqual([]);
});

test("an abort closes the connection", async () => {
  const closings = [];
  const { url } = await mock((response) => closings.push(once(response, "close")));
  const task = start(executor, { url });
  await vi.waitUntil(() => closings.length, { timeout: 30_000 });
  task.abort.abort();
  expect(await task.outcome).toEqual({ status: "canceled" });
  await closings[0];
});

test("a read timeout ends a silence", async () => {
  await expect(get((await mock(() => {})).url, { readTimeoutMs: 20 })).rejects.toThrow("Timeout");
});

test("the connection goes to the resolved address, under the name in the URL", async () => {
  const { port, requests } = await mock();
  await get(`http://name.invalid:${port}`, { network: { ...systemNetwork, resolve: async () => ["127.0.0.1"] } });
  expect(requests[0].headers.host).toBe(`name.invalid:${port}`);
});

test.each([
  [302, "GET", ""],
  [303, "GET", ""],
  [307, "POST", "data"],
])("a POST redirected by %i goes on as %s, with its credentials", async (status, method, body) => {
  const { url, requests } = await mock((response, request) =>
    request.url === "/" ? response.writeHead(status, { location: "/next" }).end("moved") : response.end("there"),
  );
  expect((await send({ url, body: "data", headers: { Authorization: "key" } })).output.body).toBe("there");
  expect(requests[1]).toMatchObject({ method, body, url: "/next", headers: { authorization: "key" } });
});

test("credentials do not follow a redirect to another origin", async () => {
  const other = await mock();
  const { url } = await answering(307, { location: other.url });
  await send({ url, headers: { Authorization: "key", Cookie: "key", "X-Api-Key": "key", Accept: "text/csv" } });
  expect(Object.values(other.requests[0].headers)).not.toContain("key");
  expect(other.requests[0].headers.accept).toBe("text/csv");
});

test("a circle of redirects ends", async () => {
  expect((await send({ url: (await answering(302, { location: "/" })).url })).error).toContain("more than 20 times");
});
