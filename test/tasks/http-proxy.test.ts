import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Oidc } from "../../src/access/oidc.ts";
import { OldServer } from "../../src/conductor/import/old-server.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { systemNetwork } from "../../src/tasks/http/connection.ts";
import { proxyFor, tunnelFor } from "../../src/tasks/http/proxy.ts";
import { sendHttp } from "../../src/tasks/http/send.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { openProxy } from "../support/proxy.ts";

const FETCHING = 'inputs: { url: {} }\ntasks: { a: { http: "${{ inputs.url }}" } }';

/** It asks no name server, and dials nothing but 127.0.0.1, even if the guard should fail. */
function send(url, env, { names = {}, headers = [], method = "GET" } = {}) {
  const network = {
    resolve: async (host) => names[host] ?? Promise.reject(new Error("no such name")),
    connect: (target, signal) =>
      String(target.addresses) === "127.0.0.1"
        ? systemNetwork.connect(target, signal)
        : Promise.reject(new Error("dialed directly")),
  };
  const chooseProxy = (target) => proxyFor(target, env);
  const options = { limits: DEFAULT_LIMITS, signal: new AbortController().signal, network, chooseProxy };
  return sendHttp({ url, method, headers }, options);
}

test.each([
  ["http://a.test", { HTTP_PROXY: "http://p:1" }, "http://p:1"],
  ["http://a.test", { HTTP_PROXY: "p:1", http_proxy: "p:2" }, "http://p:2"],
  ["http://a.test", { HTTP_PROXY: "p:80", http_proxy: "" }, "http://p"],
  ["http://a.test", { HTTPS_PROXY: "p:1" }, undefined],
  ["https://a.test", { HTTP_PROXY: "p:1" }, undefined],
  ["https://a.test", { https_proxy: "p", ALL_PROXY: "p:2" }, "http://p:1080"],
  ["https://a.test", { ALL_PROXY: "https://p" }, "https://p"],
  ["http://localhost", { http_proxy: "p:1" }, undefined],
  ["http://[::1]", { all_proxy: "socks5://127.0.0.1:1" }, undefined],
  ["http://localhost", { http_proxy: "127.0.0.1:1" }, "http://127.0.0.1:1"],
])("%s with %j goes through %s", (url, env, proxy) => {
  expect(proxyFor(new URL(url), env)?.url.origin).toBe(proxy);
});

test.each([
  ["*", ["a.test", "10.0.0.1"], []],
  ["x, A.test", ["a.test", "b.a.test.", "a.test:81"], ["ba.test", "a.test.x.y"]],
  [".a.test *.b.test", ["a.test", "x.a.test", "x.b.test"], ["test"]],
  ["a.test:81,[fd00::1]:81", ["a.test:81", "[fd00::1]:81"], ["a.test", "[fd00::1]"]],
  ["10.0.0.0/8,192.0.2.1,0.2.2,1.1.1.1/99", ["10.9.9.9", "192.0.2.1"], ["11.0.0.1", "192.0.2.2", "192.0.2.11"]],
  ["fd00::/16,fc00:0::1", ["[fd00::5]", "[fc00::1]"], ["[fd01::5]", "10.0.0.1"]],
  [",", [], ["a.test", "a.test."]],
])("NO_PROXY=%s leaves out %j, and not %j", (list, direct, proxied) => {
  for (const name of ["no_proxy", "NO_PROXY"]) {
    const isDirect = (host) => !proxyFor(new URL(`http://${host}`), { http_proxy: "p:1", [name]: list });
    expect([...direct, ...proxied].filter(isDirect)).toEqual(direct);
  }
});

test("Baton's own calls take only a tunnel, and none to this host", () => {
  vi.stubEnv("all_proxy", "127.0.0.1:1");
  onTestFinished(() => void vi.unstubAllEnvs());
  const urls = ["https://a.test", "http://a.test", "https://localhost"];
  expect(urls.filter((url) => tunnelFor(new URL(url)))).toEqual(["https://a.test"]);
});

test("the proxy gets the whole URL and its own login, and each redirect chooses anew", async () => {
  const other = await openProxy();
  const proxy = await openProxy({ answer: (response) => response.writeHead(302, { location: other.url }).end() });
  const env = { http_proxy: proxy.url.replace("//", "//me:p%40ss@"), no_proxy: "127.0.0.1" };
  await send("http://u:v@a.test:81/x?y#z", env);
  expect([proxy.seen, proxy.logins]).toEqual([["GET http://a.test:81/x?y"], [`Basic ${btoa("me:p@ss")}`]]);
  expect([other.seen, other.logins]).toEqual([["GET /"], [undefined]]);
});

test("a proxy that cannot be used is named, without its password", async () => {
  const { url } = await openProxy();
  await expect(send("https://a.test", { HTTPS_PROXY: url.replace("//", "//me:hidden@") })).rejects.toThrow(
    `The request to https://a.test failed: the proxy ${url}, which HTTPS_PROXY names, could not be used: it answered 403 Forbidden`,
  );
  await expect(send("http://a.test", { all_proxy: "socks5://p" })).rejects.toThrow("all_proxy must name an http://");
});

test.each([
  "http://169.254.169.254/",
  "https://[fd00:ec2::254]/",
  "http://2852039166/",
  "http://named.test/",
  "https://metadata.google.internal./",
])("a proxy is not asked for %s, nor after a redirect", async (location) => {
  const proxy = await openProxy({ answer: (response) => response.writeHead(302, { location }).end() });
  const [env, names] = [{ all_proxy: proxy.url }, { "named.test": ["169.254.1.1"] }];
  const headers = [["Host", new URL(location).host]];
  await expect(send(location, env, { names })).rejects.toThrow("link-local");
  await expect(send("http://a.test/host", env, { names, headers })).rejects.toThrow("link-local");
  await expect(send("http://a.test/", env, { names })).rejects.toThrow("link-local");
  expect(proxy.seen).toEqual(["GET http://a.test/"]);
});

test("a task cannot ask the proxy for a tunnel of its own", async () => {
  const proxy = await openProxy();
  await expect(send("http://a.test", { http_proxy: proxy.url }, { method: "CONNECT" })).rejects.toThrow("CONNECT");
  expect(proxy.seen).toEqual([]);
});

test("https goes through a tunnel, for tasks and for Baton's own calls, and the certificate must be the host's", async () => {
  const cwd = tempFolder({ "f.yaml": FETCHING });
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem";
  // 0.0.0.0 does not count as loopback, needs no name server, and leads to this host if it is dialed after all.
  const names = "-out cert.pem -addext subjectAltName=IP:0.0.0.0";
  execFileSync("openssl", `${request} ${names}`.split(" "), { cwd, stdio: "ignore" });
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => readFileSync(join(cwd, name)));
  const seen = [];
  const server = createServer({ key, cert }, ({ url, headers }, response) => {
    seen.push(`${url.split("?")[0]} ${headers["proxy-authorization"]}`);
    response.end("[]");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  const [url, proxy] = [`https://0.0.0.0:${port}`, await openProxy({ tunnelPort: port })];
  const env = { HTTPS_PROXY: proxy.url.replace("//", "//me:p@"), BATON_KEY: "key" };
  const trusting = { cwd, env: { ...env, NODE_EXTRA_CA_CERTS: join(cwd, "cert.pem") } };

  expect(await baton(["run", "f.yaml", "--input", `url=${url}/x`], trusting)).toMatchObject({ code: 0 });
  expect((await baton(["runs", "--server", url, "--ca", "cert.pem"], { cwd, env })).stdout).toBe("No runs.\n");
  expect(seen).toEqual(["/x undefined", "/v1/runs undefined"]);
  expect(proxy.seen).toEqual(Array(2).fill(`CONNECT 0.0.0.0:${port}`));
  expect(proxy.logins).toEqual(Array(2).fill(`Basic ${btoa("me:p")}`));

  const wrong = await baton(["run", "f.yaml", "--input", `url=https://127.0.0.1:${port}`], trusting);
  expect(wrong.stderr).toContain("does not match certificate");
});

test("the sign-in provider and the Conductor that is imported are reached through the proxy", async () => {
  const proxy = await openProxy();
  vi.stubEnv("HTTPS_PROXY", proxy.url);
  onTestFinished(() => void vi.unstubAllEnvs());
  const host = `0.0.0.0:${new URL(proxy.url).port}`;
  await expect(new Oidc({ issuer: `https://${host}`, clientId: "a" }).begin("/")).rejects.toThrow("cannot be used");
  await expect(new OldServer(`https://${host}`, {}).get("/")).rejects.toThrow("which HTTPS_PROXY names");
  expect(proxy.seen).toEqual([`CONNECT ${host}`, `CONNECT ${host}`]);
});
