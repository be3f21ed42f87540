import { once } from "node:events";
import { stat } from "node:fs/promises";
import { createServer } from "node:http";
import { createServer as createTcpServer } from "node:net";
import { text } from "node:stream/consumers";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { systemNetwork } from "../../src/tasks/http/connection.ts";
import { httpExecutor } from "../../src/tasks/http/http.ts";
import { retryAfterMs } from "../../src/tasks/http/retry-after.ts";
import { sendHttp } from "../../src/tasks/http/send.ts";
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

/** Answers each request with these bytes, a character for each, and hangs up. */
async function rawMock(answer) {
  const server = createTcpServer((socket) =>
    socket.on("error", () => {}).once("data", () => socket.end(answer, "latin1")),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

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
  [{ "content-encoding": "X-Gzip" }, gzipSync("packed"), "packed"],
  [{ "content-encoding": "br", "transfer-encoding": "gzip, chunked" }, gzipSync(brotliCompressSync("both")), "both"],
  [{ "content-encoding": "deflate" }, deflateSync("packed"), "packed"],
  [{ "content-encoding": "deflate" }, deflateRawSync("packed"), "packed"],
  [{ "content-encoding": ["gzip", "identity, br"] }, brotliCompressSync(gzipSync("packed")), "packed"],
  [{ "content-type": "application/json; charset=windows-1252" }, Buffer.from('["\x80"]', "latin1"), ["€"]],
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
  expect((await send({ url, headers: { a: "1\r\nb: 2" } })).error).toContain('in header content ["a"]');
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

test.each([
  ["application/octet-stream", "fffe0001"],
  ["text/plain", "4dfc6c6c6572"],
  ["text/plain; charset=cp850", "4d816c6c6572"],
  ["application/json; charset=utf-8", "22fc22"],
  ["image/png; charset=ISO-8859-1", "89504e47"],
  ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet;charset=ISO-8859-1", "504b0304e9"],
])("a body of %s that is not text is kept as bytes", async (type, digits) => {
  const bytes = Buffer.from(digits, "hex");
  expect(await send({ url: (await answering(200, { "content-type": type }, bytes)).url })).toEqual({
    status: "succeeded",
    output: { status: 200, headers: expect.anything(), body_base64: bytes.toString("base64") },
  });
});

test("a map is sent as a form under a form's content type", async () => {
  const { url, requests } = await mock();
  const body = { name: "Zoë & co", tag: ["a", 2], 'a"b': "x\ny" };
  for (const type of ["application/x-www-form-urlencoded; charset=UTF-8", "multipart/form-data"])
    await send({ url, body, headers: { "Content-Type": type } });
  expect(requests[0].body).toBe("name=Zo%C3%AB+%26+co&tag=a&tag=2&a%22b=x%0Ay");
  const form = await new Response(requests[1].body, { headers: requests[1].headers }).formData();
  expect([...form]).toEqual([...new URLSearchParams(requests[0].body)]);
});

test("a request without a body says so where servers expect one", async () => {
  const { url, requests } = await mock();
  for (const method of ["GET", "POST", "PURGE"]) await send({ url, method });
  expect(requests.map(({ headers }) => headers["content-length"] ?? headers["transfer-encoding"])).toEqual([
    undefined,
    "0",
    "0",
  ]);
});

test("headers are UTF-8 both ways, and Latin-1 in a response that is not", async () => {
  const { url, requests } = await answering(200, { "x-new": "\xc3\xa9", "x-old": "\xe9" });
  const { output } = await send({ url, body: "a", headers: { "Content-Disposition": "é", Expect: "100-continue" } });
  expect(output.headers).toMatchObject({ "x-new": "é", "x-old": "é" });
  expect(requests).toMatchObject([{ body: "a", headers: { "content-disposition": "\xc3\xa9" } }]);
});

test.each([
  ["/caf\xc3\xa9 x?q=\xe6\xbc\xa2", "/caf%C3%A9%20x?q=%E6%BC%A2"],
  ["/caf\xe9%20", "/caf%E9%20"],
])("the location %j is followed byte for byte", async (location, path) => {
  const { url, requests } = await mock();
  await send({ url: await rawMock(`HTTP/1.1 302 Found\r\nLocation: ${url}${location}\r\n\r\n`) });
  expect(requests).toMatchObject([{ url: path }]);
});

test.each([
  "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
  "HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\n\r\nok",
  "HTTP/1.0 200 OK\nX-Folded: a\n b\n\nok",
  "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok and more",
])("the answer %j is read", async (answer) => {
  expect(await send({ url: await rawMock(answer) })).toMatchObject({ output: { status: 200, body: "ok" } });
});

test.each([
  ["HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", "other side closed"],
  ["HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ncut\r\n", "other side closed"],
  ["HTTP/1.1 100 Continue\r\n\r\n", "other side closed"],
  ["HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n", "another protocol"],
  ["HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nplain", "not valid gzip"],
])("the answer %j fails", async (answer, cause) => {
  expect((await send({ url: await rawMock(answer) })).error).toContain(cause);
});

test("a read timeout ends a silence within the body", async () => {
  const { url } = await mock((response) => response.write("begun"));
  await expect(get(url, { readTimeoutMs: 200 })).rejects.toThrow("Timeout");
});

test.each([
  ["120", 120_000],
  ["Tue, 01 Jan 2030 00:01:00 GMT", 60_000],
  ["Tuesday, 01-Jan-30 00:01:00 GMT", 60_000],
  ["Tue Jan  1 00:01:00 2030", 60_000],
  ["Mon, 31 Dec 2029 00:00:00 GMT", undefined],
  ["-1", undefined],
  ["soon 2040", undefined],
])("Retry-After: %s asks for %s ms", (text, expected) => {
  expect(retryAfterMs({ "retry-after": [text] }, Date.UTC(2030, 0))).toBe(expected);
});

test("a connection that is made while this process is frozen is no timeout", async () => {
  const { url } = await mock((response) => response.end("here"));
  const network = {
    ...systemNetwork,
    connect(target, signal) {
      setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100));
      return systemNetwork.connect(target, signal);
    },
  };
  // From the phase in which sockets are read, the freeze comes before they are read again.
  await stat(".");
  expect((await get(url, { network, connectTimeoutMs: 20 })).text).toBe("here");
});
