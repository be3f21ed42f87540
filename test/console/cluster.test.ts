import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DATABASE_URLS, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { freeAddress, LACKS_NGINX, startNginx } from "../support/nginx.ts";
import { startOidcProvider } from "../support/oidc-provider.ts";
import { startServer } from "../support/server.ts";
import { describeConsole, openConsole } from "./browser.ts";
import { startFlow, work } from "./runs.ts";

const LACKS_PARTS = LACKS_NGINX || (!DATABASE_URLS.PostgreSQL && !process.env.CI);
const ACCOUNTS = {
  ops: { email: "ops@example.com", email_verified: true, groups: ["on-call"] },
  stranger: { email: "stranger@example.com", email_verified: true, groups: ["sales"] },
};
const SHIP = "tasks: { build: { worker: build }, pack: { worker: pack }, sign: { approval: Ship it? } }";

/** nginx sends requests to the two in turn, with nothing to keep a browser on one. */
async function startSite() {
  const [provider, address, database] = await Promise.all([
    startOidcProvider(ACCOUNTS),
    freeAddress(),
    newDatabase("PostgreSQL"),
  ]);
  const url = `https://${address}`;
  provider.register(url);
  const args = ["--db", database, "--public-url", url, ...provider.args, "--oidc-role", "on-call=operator"];
  const servers = await Promise.all([1, 2].map(() => startServer({ args, env: provider.env })));
  const cwd = tempFolder();
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=baton -keyout key -out cert";
  execFileSync("openssl", request.split(" "), { cwd, stdio: "ignore" });
  const tls = `listen ${address} ssl; ssl_certificate ${cwd}/cert; ssl_certificate_key ${cwd}/key;`;
  const nginx = await startNginx(
    servers.map((server) => server.url),
    `${tls} access_log served.log upstream;`,
  );
  const served = () => readFileSync(join(nginx.folder, "served.log"), "utf8");
  return { url, provider, servers, served };
}

describeConsole("two servers on PostgreSQL, behind nginx with TLS and OpenID Connect", () => {
  test.skipIf(LACKS_PARTS)("sign a person in, keep a graph live as one dies, and take an approval", async () => {
    const { url, provider, servers, served } = await startSite();
    const { page, inspect, expectOutage } = await openConsole({ server: { url }, key: null, alsoAt: provider.issuer });
    const node = (label) => page.locator(`.react-flow__node[aria-label="${label}"]`);
    async function signIn(login) {
      await page.getByRole("link", { name: "Sign in with your company account" }).click();
      await page.locator("[name=login]").fill(login);
      await page.locator("[name=password]").fill("any");
      await page.getByRole("button", { name: "Sign-in" }).click();
      await page.getByRole("button", { name: "Continue" }).click();
    }
    const id = await startFlow(servers[0], "ship", SHIP);
    const asked = `${url}/runs/${id}?task=build`;
    await page.goto(asked);
    await signIn("stranger");
    await page.getByRole("alert").getByText("stranger@example.com has no role").waitFor();
    await inspect("sign-in-refused");
    await page.context().clearCookies();
    await signIn("ops");
    await node("build, worker, queued").waitFor();
    expect(page.url()).toBe(asked);
    const session = (await page.context().cookies()).find(({ name }) => name === "baton_session");
    expect(session).toMatchObject({ secure: true, httpOnly: true });
    for (const server of servers) expect(served()).toContain(new URL(server.url).host);

    await work(servers[1], "build");
    await node("pack, worker, queued").waitFor();
    expectOutage();
    // Either may have the graph's stream, so each is killed in turn.
    await servers[0].restart({ keepPort: true });
    await servers[1].kill();
    await work(servers[0], "pack");
    await node("sign, approval, running").waitFor();
    await page.getByRole("link", { name: "Approvals" }).click();
    await page.getByRole("article", { name: "Ship it?" }).getByRole("button", { name: "Approve" }).click();
    const { body } = await servers[0].request("GET", `/v1/runs/${id}?waitMs=20000`);
    expect([body.status, body.attempts.at(-1).output?.by]).toEqual(["succeeded", "ops@example.com"]);
  });
});
