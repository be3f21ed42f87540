import { beforeAll, expect, test } from "vitest";
import { deferToSuiteEnd } from "../support/databases.ts";
import { startOidcProvider } from "../support/oidc-provider.ts";
import { startServer } from "../support/server.ts";

const ACCOUNTS = {
  ops: { email: "Ops@example.com", email_verified: true, groups: ["on-call", "release"] },
  owner: { email: "owner@example.com", email_verified: true },
  impostor: { email: "owner@example.com", email_verified: false, groups: "readers" },
  stranger: { email: "stranger@example.com", email_verified: true, groups: ["sales"] },
};
const defer = deferToSuiteEnd();
let server: Awaited<ReturnType<typeof startServer>>;

beforeAll(async () => {
  const provider = await startOidcProvider(ACCOUNTS, defer);
  const roles = "on-call=operator,release=release_manager,owner@example.com=admin,readers=viewer";
  server = await startServer({ args: [...provider.args, "--oidc-role", roles], env: provider.env, defer });
  provider.register(server.url);
});

/** Keeps cookies, and fills in the provider's two forms. */
function browser() {
  const jar = new Map();
  async function send(url, body = undefined) {
    const cookie = [...jar].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers: { cookie }, redirect: "manual" });
    for (const line of response.headers.getSetCookie()) jar.set(...line.split(";")[0].split(/=(.*)/, 2));
    return response;
  }
  /** Gives the URL that the provider sends the browser back to. */
  async function visitProvider(login) {
    let [url, body] = [`${server.url}/auth/oidc`, undefined];
    while (!url.includes("/callback?")) {
      const response = await send(url, body);
      const location = response.headers.get("location");
      const prompt = location ? undefined : /name="prompt" value="(\w+)"/.exec(await response.text())[1];
      [url, body] = [
        new URL(location ?? url, url).href,
        prompt && new URLSearchParams({ prompt, login, password: "any" }),
      ];
    }
    return url;
  }
  return { send, visitProvider, whoAmI: async () => (await send(`${server.url}/v1/session`)).json() };
}

test.each([
  ["ops", "ops@example.com", ["operator", "release_manager"]],
  ["owner", "owner@example.com", ["admin"]],
  ["impostor", "oidc:impostor", ["viewer"]],
])("%s signs in as %s with %j, until revoked", async (login, name, roles) => {
  const { send, visitProvider, whoAmI } = browser();
  expect((await send(await visitProvider(login))).headers.get("location")).toBe("/sign-in?oidc=done");
  expect(await whoAmI()).toMatchObject({ name, roles });
  expect((await server.request("GET", "/v1/audit?limit=1")).body).toMatchObject([
    { by: name, action: "session.start" },
  ]);
  await server.request("POST", "/v1/keys/revoke", { name });
  expect((await whoAmI()).status).toBe(401);
});

test("someone whom no rule names is refused", async () => {
  const { send, visitProvider, whoAmI } = browser();
  const refusal = await (await send(await visitProvider("stranger"))).json();
  expect([refusal.status, refusal.message, (await whoAmI()).status]).toEqual([
    403,
    expect.stringContaining("--oidc-role"),
    401,
  ]);
});

test("the way back works only in the browser that left", async () => {
  const [own, fresh, waiting] = [browser(), browser(), browser()];
  const back = await own.visitProvider("owner");
  await waiting.visitProvider("ops");
  for (const other of [fresh, waiting])
    expect([(await other.send(back)).status, (await other.whoAmI()).status]).toEqual([401, 401]);
  expect((await own.send(back)).status).toBe(302);
});
