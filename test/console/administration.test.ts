import { expect, test } from "vitest";
import { startMock } from "../conductor/http-mock.ts";
import { startBaton } from "../support/cli.ts";
import { describeConsole, openConsole } from "./browser.ts";

const MARKUP = "<img src=x onerror=alert(1)>";
const row = (page, text) => page.getByRole("row").filter({ hasText: text });
const click = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

describeConsole("the console's administration", () => {
  test("a setting is stored and changed, and a hold is released from its banner", async () => {
    const { server, page, inspect } = await openConsole();
    await server.request("POST", "/v1/hold", { flow: "deploy_*" });
    await page.goto("/settings");
    await click(page, "New setting");
    await page.getByLabel("Name").fill("region");
    await page.getByLabel("Value").fill(MARKUP);
    await click(page, "Store");
    await row(page, MARKUP).waitFor();
    await page.getByText("Flows that match deploy_* are on hold").waitFor();
    await inspect("settings");
    await click(page, "Change region");
    await page.getByLabel("Value").fill("eu");
    await click(page.getByRole("dialog"), "Change");
    await page.getByRole("cell", { name: "eu", exact: true }).waitFor();
    await click(page, "Release the hold");
    await click(page.getByRole("dialog"), "Release");
    await page.getByText("are on hold").waitFor({ state: "detached" });
    expect((await server.request("GET", "/v1/holds")).body.holds).toEqual([]);
  });

  test("a queue is paused, and a lock is broken", async () => {
    const { server, page, inspect } = await openConsole();
    await page.goto("/queues");
    await page.getByText("No queues").waitFor();
    await inspect("queues-empty");
    const source = "tasks: { pack: { worker: { queue: packing }, lock: dock } }";
    await server.request("POST", "/v1/flows", { file: "ship.yaml", source });
    for (const flow of ["ship", "ship"]) await server.request("POST", "/v1/runs", { flow });
    await server.request("GET", `/api/tasks/poll/billing?workerid=${encodeURIComponent(MARKUP)}`);
    await page.reload();
    await row(page, "packing").getByText("nobody polls").waitFor();
    await row(page, "billing").getByText(MARKUP).waitFor();
    await inspect("queues");
    await click(page, "Pause packing");
    await row(page, "packing").getByText("paused").waitFor();
    await click(page, "Break the lock dock");
    await click(page.getByRole("dialog"), "Break");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    expect((await server.request("GET", "/v1/queues")).body[1]).toMatchObject({
      name: "packing",
      paused: true,
      depth: 2,
    });
  });

  test("an agent enrols with the command that is shown, and is labelled and removed", async () => {
    const { server, page, inspect } = await openConsole();
    await page.goto("/agents");
    await page.getByText("No agents").waitFor();
    await inspect("agents-empty");
    await click(page, "Enrol an agent");
    await page.getByLabel("Name").fill("db1");
    await page.getByLabel("Labels").fill("db");
    await page.keyboard.press("Enter");
    await page.getByText('Write the label "db" as name=value.').waitFor();
    await page.getByLabel("Labels").fill("role=db, role=web");
    await page.keyboard.press("Enter");
    await page.getByText('The label "role" is given twice').waitFor();
    await page.getByLabel("Labels").fill("role=db");
    await page.keyboard.press("Enter");
    await page.getByText("The agent gets the labels role=db.").waitFor();
    const [, ...words] = (await page.getByLabel("Run this on the host").inputValue()).split(" ");
    const agent = startBaton(words, { cwd: server.cwd });
    await page.keyboard.press("Escape");
    await row(page, "db1").getByText("online").waitFor();
    await click(page, "Label db1");
    await page.getByLabel("Labels").fill("role=db, zone=eu");
    await click(page, "Save");
    await row(page, "db1").getByText("zone=eu").waitFor();
    await inspect("agents");
    await click(page, "Remove db1");
    await click(page.getByRole("dialog"), "Remove");
    await page.getByText("No agents").waitFor();
    await agent.ended;

    await click(page, "Enrol an agent");
    await click(page, "Make a token");
    await page.getByText("The agent has no labels, unless you add --label").waitFor();
    const [, ...command] = (await page.getByLabel("Run this on the host").inputValue()).split(" ");
    expect((await startBaton(command, { cwd: server.cwd }).ended).stderr).toContain("--token is not used");
    startBaton([...command, "--data", "web1", "--name", "web1", "--label", "role=web"], { cwd: server.cwd });
    await page.keyboard.press("Escape");
    await row(page, "web1").getByText("role=web").waitFor();
  });

  test("a listener that is behind shows beside its secret", async () => {
    const { server, page, inspect } = await openConsole();
    const { url } = await startMock();
    await server.request("PUT", "/v1/secrets/conductor_task_listener", { value: url });
    const workflowDef = { name: "w", tasks: [{ name: "a", taskReferenceName: "a" }] };
    await server.request("POST", "/api/workflow", { name: "w", workflowDef });
    await page.goto("/secrets");
    await row(page, "conductor_task_listener").getByText("1 notification waiting").waitFor();
    await inspect("listener-behind");
  });

  test("a key and a secret are made and ended, and the audit has it all", async () => {
    const { server, page, inspect } = await openConsole();
    await page.goto("/keys");
    await click(page, "New key");
    await page.getByLabel("Name", { exact: true }).fill("deployer");
    await page.getByLabel("Role", { exact: true }).selectOption("operator");
    await page.getByLabel("Only these flows").fill("deploy_*");
    await page.getByLabel("Days until it expires").fill("90");
    await inspect("new-key");
    await click(page, "Make the key");
    const headers = { authorization: `Bearer ${await page.getByLabel("The key of deployer").inputValue()}` };
    const whoami = () => fetch(`${server.url}/v1/session`, { headers });
    expect(await (await whoami()).json()).toEqual({
      name: "deployer",
      roles: ["operator"],
      flows: ["deploy_*"],
      queues: null,
    });
    await click(page, "Close");
    await row(page, "deployer").waitFor();
    await inspect("keys");
    await click(page, "Revoke deployer");
    await click(page.getByRole("dialog"), "Revoke");
    await row(page, "deployer").getByText("revoked").waitFor();
    expect((await whoami()).status).toBe(401);
    await page.getByRole("button", { name: /^Revoke admin/ }).click();
    await click(page.getByRole("dialog"), "Revoke");
    await page.getByText("is the only admin").waitFor();
    await page.keyboard.press("Escape");

    await page.getByRole("link", { name: "Secrets" }).click();
    await page.getByText("No secrets").waitFor();
    await inspect("secrets-empty");
    await click(page, "New secret");
    await page.getByLabel("Name").fill("api_token");
    await page.getByLabel("Value").fill("tok-4711\n");
    await click(page, "Store");
    await row(page, "API_TOKEN").waitFor();
    await inspect("secrets");
    const source = 'tasks: { check: { run: [test, tok-4711, "=", "${{ secrets.api_token }}"] } }';
    await server.request("POST", "/v1/flows", { file: "check.yaml", source });
    const { id } = (await server.request("POST", "/v1/runs", { flow: "check" })).body;
    expect((await server.request("GET", `/v1/runs/${id}?waitMs=30000`)).body.status).toBe("succeeded");
    await click(page, "Delete API_TOKEN");
    await click(page.getByRole("dialog"), "Delete");
    await page.getByText("No secrets").waitFor();

    await page.getByRole("link", { name: "Audit" }).click();
    await row(page, "secret.delete").waitFor();
    await inspect("audit");
    await page.getByLabel("Target").fill("deployer");
    await page.keyboard.press("Enter");
    await row(page, "secret.delete").waitFor({ state: "detached" });
    await page.reload();
    await row(page, "key.create").waitFor();
    expect(await page.locator("td code").allInnerTexts()).toEqual(["key.revoke", "key.create"]);
  });

  test("the audit has pages, and a filter keeps a percent sign", async () => {
    const { server, page } = await openConsole();
    await Promise.all(
      Array.from({ length: 51 }, (_, at) => server.request("POST", "/v1/queues/pause", { name: `q${at}%25` })),
    );
    await page.goto("/audit?action=queue");
    await page.getByRole("link", { name: "Older" }).click();
    await expect.poll(() => page.locator("tbody tr").count(), { timeout: 20_000 }).toBe(1);
    await page.getByRole("link", { name: "Newest" }).click();
    await expect.poll(() => page.locator("tbody tr").count(), { timeout: 20_000 }).toBe(50);
    await page.getByLabel("Target").fill("q7%25");
    await page.keyboard.press("Enter");
    await expect.poll(() => page.locator("tbody tr").count(), { timeout: 20_000 }).toBe(1);
  });
});
