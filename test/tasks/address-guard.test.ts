import { Duplex } from "node:stream";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { sendHttp } from "../../src/tasks/http/send.ts";

/** Nothing here opens a socket or asks a name server: connections are streams in memory with a fixed answer. */
function fakeNetwork(names = {}, head = "200 OK") {
  const dialed = [];
  const network = {
    resolve: async (host) => names[host].shift(),
    async connect({ addresses }) {
      dialed.push(addresses);
      return new Duplex({
        read() {},
        write(_chunk, _encoding, done) {
          setImmediate(() => this.push(`HTTP/1.1 ${head}\r\ncontent-length: 0\r\n\r\n`));
          done();
        },
      });
    },
  };
  const get = (url, options) =>
    sendHttp(
      { url, method: "GET", headers: [] },
      { limits: DEFAULT_LIMITS, signal: new AbortController().signal, network, ...options },
    );
  return { dialed, get };
}

test.each([
  "169.254.169.254",
  "169.254.0.1",
  "2852039166",
  "0xa9.0xfe.0xa9.0xfe",
  "100.100.100.200",
  "168.63.129.16",
  "[fe80::1]",
  "[fd00:ec2::254]",
  "[::ffff:169.254.169.254]",
  "[::ffff:6464:64c8]",
  "[::169.254.169.254]",
  "[64:ff9b::a9fe:a9fe]",
  "[2002:a9fe:a9fe::1]",
])("the literal %s is refused", async (host) => {
  const { get, dialed } = fakeNetwork();
  await expect(get(`http://${host}/`)).rejects.toThrow("link-local or cloud metadata");
  expect(dialed).toEqual([]);
});

test.each(["169.254.169.254", "::ffff:169.254.1.1", "fe80::1%eth0"])("a name for %s is refused", async (address) => {
  const { get, dialed } = fakeNetwork({ "a.invalid": [["192.0.2.1", address]] });
  await expect(get("https://a.invalid/")).rejects.toThrow("link-local or cloud metadata");
  expect(dialed).toEqual([]);
});

test.each(["127.0.0.1", "10.0.0.1", "169.255.0.1", "::1", "fd00::1"])("%s is dialed as checked", async (address) => {
  const { get, dialed } = fakeNetwork({ "a.invalid": [[address], ["169.254.169.254"]] });
  expect((await get("http://a.invalid/")).status).toBe(200);
  expect(dialed).toEqual([[address]]);
});

test.each([
  ["http://169.254.169.254/", "link-local"],
  ["/same-name-new-address", "link-local"],
  ["file:///x", "http:// or https://"],
])("a redirect to %s is refused", async (location, reason) => {
  const names = { "a.invalid": [["192.0.2.1"], ["169.254.169.254"]] };
  const { get, dialed } = fakeNetwork(names, `302 Found\r\nlocation: ${location}`);
  await expect(get("http://a.invalid/")).rejects.toThrow(reason);
  expect(dialed).toEqual([["192.0.2.1"]]);
});

test.each(["file:///x", "ftp://a.invalid", "a.invalid/path", ""])("the URL %j is refused", async (url) => {
  await expect(fakeNetwork().get(url)).rejects.toThrow("http:// or https://");
});

test("an abort or a connect timeout ends the wait for a name", async () => {
  const { get } = fakeNetwork({ "a.invalid": [new Promise(() => {}), new Promise(() => {})] });
  await expect(get("http://a.invalid/", { connectTimeoutMs: 5 })).rejects.toThrow("no connection within 5 ms");
  await expect(get("http://a.invalid/", { signal: AbortSignal.timeout(5) })).rejects.toThrow("aborted");
});
