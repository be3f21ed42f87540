import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";

const click = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

describeConsole("the console's namespaces", () => {
  test("an admin makes one and switches to it, and its team's links lead there", async () => {
    const { server, page, inspect } = await openConsole({
      files: { "job.yaml": "tasks: { ask: { approval: Ship it? } }" },
    });
    const switcher = page.getByLabel("Namespace", { exact: true });
    await page.goto("/flows");
    await page.getByText("No flows").waitFor();
    expect(await page.locator("body").innerText()).not.toMatch(/namespace/i);
    await page.goto("/namespaces");
    await click(page, "New namespace");
    await page.getByLabel("Name", { exact: true }).fill("red");
    await click(page, "Make the namespace");
    await click(page, "Allow the host to red");
    await click(page.getByRole("dialog"), "Allow the host");
    await page.getByRole("button", { name: "Deny the host to red" }).waitFor();
    await inspect("namespaces");

    const inRed = async (...words) => (await server.baton(...words, "--namespace", "red")).stdout.trim();
    await inRed("apply", "job.yaml");
    const id = JSON.parse(await inRed("start", "job", "--json")).id;
    await page.goto("/flows");
    await switcher.selectOption("red");
    await page.getByRole("link", { name: "job", exact: true }).click();
    await page.getByRole("heading", { name: "job", exact: true }).waitFor();
    expect(page.url()).toBe(`${server.url}/ns/red/flows/job`);
    await page.goto(`/ns/red/runs/${id}`);
    await page.locator(".react-flow__node", { hasText: "ask" }).waitFor();
    await inspect("namespace-run");
    await page.goto("/ns/green/runs");
    await page.getByText('There is no namespace "green"').waitFor();

    const key = await inRed("keys", "create", "member", "--role", "operator");
    const member = (await openConsole({ server, key: null })).page;
    await member.goto(`/runs/${id}`);
    await member.getByLabel("Key").fill(key);
    await click(member, "Sign in");
    await member.getByText("Ship it?").first().waitFor();
    expect(member.url()).toBe(`${server.url}/ns/red/runs/${id}`);
    expect(await member.getByLabel("Namespace", { exact: true }).count()).toBe(0);

    await inRed("cancel", id);
    await page.goto(await inRed("console"));
    await page.getByRole("link", { name: "Manage namespaces" }).click();
    expect(page.url()).toBe(`${server.url}/ns/red/namespaces`);
    await click(page, "Delete red");
    await click(page.getByRole("dialog"), "Delete");
    await page.waitForURL(`${server.url}/namespaces`);
    await page.getByRole("link", { name: "default" }).waitFor();
    expect(await page.getByRole("row").count()).toBe(2);
  });
});
