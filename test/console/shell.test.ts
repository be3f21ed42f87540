import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";

describeConsole("the console", () => {
  test("the link that the server prints signs in once, and a fresh one in the same tab leads to the page that was asked for", async () => {
    const { server, page, inspect } = await openConsole({ key: null });
    const [link] = await server.process.printed(/http\S+sign-in#\S+/);
    await page.goto(link);
    await page.getByRole("heading", { name: "Overview" }).waitFor();
    expect(page.url()).toBe(`${server.url}/`);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("Key").waitFor();
    await page.goto(link);
    await page.getByText("The link is wrong, used or too old").waitFor();
    await inspect("sign-in");
    await page.goto((await server.baton("console")).stdout.trim());
    await page.getByRole("heading", { name: "Overview" }).waitFor();

    await page.context().clearCookies();
    await page.goto("/runs?status=failed");
    await page.getByLabel("Key").waitFor();
    await page.goto((await server.baton("console")).stdout.trim());
    await page.getByRole("heading", { name: "Runs" }).waitFor();
    expect(page.url()).toBe(`${server.url}/runs?status=failed`);
  });

  test("a key signs in by keyboard, and shows only what its role may use, until it is revoked", async () => {
    const { server, page } = await openConsole({ key: null });
    const { key } = (await server.request("POST", "/v1/keys", { name: "reader", roles: ["viewer"] })).body;
    await page.goto("/");
    await page.getByLabel("Key").waitFor();
    await page.keyboard.press("Tab");
    await page.keyboard.type(`${key}\n`);
    const links = page.getByRole("navigation", { name: "Sections" }).getByRole("link");
    await links.first().waitFor();
    expect(await links.allInnerTexts()).toEqual([
      "Overview",
      "Runs",
      "Flows",
      "Approvals",
      "Queues",
      "Agents",
      "Settings",
    ]);
    await server.request("POST", "/v1/keys/revoke", { name: "reader" });
    await page.evaluate('document.dispatchEvent(new Event("visibilitychange", { bubbles: true }))');
    await page.getByRole("heading", { name: "Sign in to Baton" }).waitFor();
  });

  test("a lost connection shows, and goes once the server is back", async () => {
    const { server, page, expectOutage } = await openConsole();
    expectOutage();
    await page.goto("/");
    await page.getByRole("heading", { name: "Overview" }).waitFor();
    await server.kill();
    await page.evaluate('document.dispatchEvent(new Event("visibilitychange", { bubbles: true }))');
    const notice = page.getByText("so this page may be out of date");
    await notice.waitFor();
    await server.restart({ keepPort: true });
    await notice.waitFor({ state: "detached" });
  });

  test("the page runs no script but its own, and cannot be framed", async () => {
    const { page } = await openConsole();
    const policy = (await page.goto("/")).headers()["content-security-policy"];
    expect(policy).toMatch(
      /^default-src 'none'; script-src 'self'; style-src 'self' 'nonce-[^']+';.*frame-ancestors 'none'/,
    );
    expect(policy).not.toContain("unsafe");
  });
});
