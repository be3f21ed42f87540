import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { partsOf } from "./designer-parts.ts";

const BACKUP = `# Runs each night.
name: backup
triggers:
  nightly: { schedule: "30 2 * * *" }
tasks:
  dump:
    run: ./dump.sh   # takes a while
    timeout: 1h
    retry: { attempts: 3, delay: 30s }
  hosts:
    each:
      in: [db1, db2]
      tasks:
        upload: { run: [./upload.sh, "\${{ item }}"] }
  page: { http: "http://localhost:9/page", description: <img src=x onerror=alert(1)> }
edges:
  - nightly -> dump -> hosts # the usual way
  - { from: dump, on: failed, to: page }
`;

describeConsole("the designer", () => {
  test("a flow is drawn, saved, started, watched as it runs as drawn, and canceled", async () => {
    const { server, page, inspect } = await openConsole();
    const { node, press, field } = partsOf(page);
    await page.goto("/designer");
    await page.getByText("Add a first task").waitFor();
    await inspect("new");
    await press("Add run task");
    await field("run").fill("exit 3");
    await field("Name").fill("build");
    await page.keyboard.press("Enter");
    await press("Add");
    await press("Add http task");
    await field("url").fill("http://localhost:9/never");
    await press("Add method");
    await page.keyboard.type("PUT");
    await press("Add");
    await field("Where a task goes").selectOption("Not connected");
    await press("Add group task");
    await node("group_1").getByText("1 error").waitFor();

    await node("build").locator(".source").hover();
    await page.mouse.down();
    await node("group_1").getByText("group_1", { exact: true }).hover();
    await page.mouse.up();
    await field("on").selectOption("failed");
    await field("if").pressSequentially("tasks.build.error !== null");
    await node("build").getByText("1 warning").waitFor();
    await inspect("edge");

    await node("group_1").press("Enter");
    await press("Add");
    await press("Add approval task");
    await page.keyboard.press("ControlOrMeta+s");
    await page.getByText("Saved as version 1").waitFor();
    expect(page.url()).toBe(`${server.url}/designer/my_flow`);
    expect(await field("Undo").isEnabled()).toBe(true);
    const { source } = (await server.request("GET", "/v1/flows/my_flow")).body;
    expect(source).toContain("    http:\n      url: http://localhost:9/never\n      method: PUT\n");

    await page.getByRole("link", { name: "Open to start" }).click();
    await press("Start");
    await page.getByRole("dialog").getByRole("button", { name: "Start" }).click();
    await page.getByRole("button", { name: "Approve" }).waitFor();
    await press("Cancel…");
    await page.getByLabel(/^Force:/).check();
    await press("Cancel the run");
    await page.getByRole("status", { name: "The run's status" }).getByText("canceled").waitFor();
    const run = (await server.request("GET", `/v1/runs/${page.url().slice(-36)}`)).body;
    expect(run.attempts.map(({ task, status }) => `${task} ${status}`)).toEqual([
      "build failed",
      "group_1 canceled",
      "step succeeded",
      "approval_1 canceled",
    ]);
  });

  test("edits keep comments and line ends, can be undone, outlast a sign-out and a reload, and replace nobody's unasked", async () => {
    const { server, page, inspect } = await openConsole();
    const { editor, text, node, press, field, type } = partsOf(page);
    const apply = (source: string) => server.request("POST", "/v1/flows", { file: "backup.yaml", source });
    await apply(BACKUP.replaceAll("\n", "\r\n"));
    await page.goto("/designer/backup");
    // A warning takes the place of a description, so the check comes first.
    await page.getByRole("button", { name: /Line 18 "dump" can fail and the run still succeed/ }).waitFor();
    await node("page").getByText("<img src=x onerror=alert(1)>").waitFor();

    await type(BACKUP.replace("attempts", "atempts"));
    await node("dump")
      .getByText(/errors?/)
      .click();
    await page.locator(".cm-line", { hasText: "atempts" }).locator(".cm-lintRange-error").first().waitFor();
    await press("Save");
    await page.getByText("Not saved, because it has errors").waitFor();
    await inspect("mistakes");
    await editor.press("Tab");
    expect(await editor.evaluate((element) => element.matches(":focus"))).toBe(false);
    await press("Undo");
    expect(await text()).toBe(BACKUP);

    await field("New edge to").selectOption("page");
    await press("Connect");
    await press("Delete");
    expect(await text()).toBe(BACKUP);
    await node("page").click();
    await page.keyboard.press("Delete");
    await node("page").waitFor({ state: "detached" });
    await editor.press("ControlOrMeta+z");
    await node("dump").click();
    await field("Name").fill("export");
    await page.keyboard.press("Enter");
    const renamed = BACKUP.replace(/(?<!\/)dump/g, "export");
    expect(await text()).toBe(renamed);

    await apply(BACKUP.replace("30 2", "45 3"));
    await page.getByRole("link", { name: "Overview" }).click();
    await page.getByRole("heading", { name: "Overview" }).waitFor();
    await page.context().clearCookies();
    await page.goBack();
    await field("Key").fill(server.key);
    await page.keyboard.press("Enter");
    await page.getByText("Your unsaved draft was restored").waitFor();
    await apply(BACKUP.replace("30 2", "45 4").replaceAll("\n", "\r\n"));
    await page.reload();
    await page.getByText("Someone has saved another text since you began it").waitFor();
    await press("Save");
    await page.getByRole("dialog").locator("del", { hasText: "45 4 * * *" }).waitFor();
    await inspect("conflict");
    await press("Replace it with mine");
    await page.getByText("Saved as version 4").waitFor();
    expect((await server.request("GET", "/v1/flows/backup")).body.source).toBe(renamed.replaceAll("\n", "\r\n"));
    await expect.poll(() => page.evaluate("localStorage.length"), { timeout: 20_000 }).toBe(0);
  });

  test("a Conductor definition is drawn as it is typed, and is rejected and approved where definitions need approval", async () => {
    const { server, page, inspect } = await openConsole({ args: ["--approve-definitions"] });
    const { text, node, press, type } = partsOf(page);
    const definition = (second: object) =>
      JSON.stringify(
        { name: "orders", version: 1, tasks: [{ name: "charge", taskReferenceName: "charge" }, second] },
        null,
        2,
      );
    await page.goto("/designer");
    await page.getByRole("link", { name: "New Conductor workflow" }).click();
    await node("hello").waitFor();
    await type(definition({ name: "route", taskReferenceName: "route", type: "SWITCH" }));
    await node("route")
      .getByText(/errors?/)
      .click();
    await page.locator(".cm-lintRange-error").first().waitFor();
    await inspect("conductor");
    await type(definition({ name: "ship", taskReferenceName: "ship" }));
    await press("Save");
    await page.getByText("runs only once another author approves it").waitFor();

    const { key } = (await server.request("POST", "/v1/keys", { name: "second", roles: ["author"] })).body;
    async function decide(verdict: string) {
      const [{ id }] = (await server.request("GET", "/v1/submissions")).body;
      await fetch(`${server.url}/v1/submissions/${id}/${verdict}`, {
        method: "POST",
        headers: { authorization: `Bearer ${key}` },
        body: JSON.stringify({ comment: "Not before the audit" }),
      });
    }
    await decide("reject");
    // Coming back to the tab has it ask at once.
    await page.evaluate('dispatchEvent(new Event("visibilitychange"))');
    await page.getByText("This text was rejected by second: “Not before the audit”").waitFor();
    expect((await server.baton("submissions", "rejected")).stdout).toMatch(
      /orders +admin +second .* Not before the audit/,
    );
    await press("Save");
    await page.getByText("Sent for approval", { exact: true }).waitFor();
    expect((await server.request("GET", "/v1/rejections")).body).toEqual([]);
    await decide("approve");
    expect(page.url()).toBe(`${server.url}/designer/orders?dialect=conductor`);
    await page.reload();
    await page.getByText("Saved as version 1").waitFor();
    await node("ship").waitFor();
    expect(await text()).toContain('"name": "orders"');
    expect(await page.getByRole("link", { name: "Open to start" }).getAttribute("href")).toBe(
      "/flows/orders?dialect=conductor&version=1",
    );
  });
});
