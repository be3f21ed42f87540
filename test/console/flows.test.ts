import { expect, test } from "vitest";
import { workflow } from "../access/rig.ts";
import { describeConsole, openConsole } from "./browser.ts";
import { filler, MARKUP } from "./sample.ts";

const deploy = (pause) => `description: '${MARKUP}'
inputs:
  commit: { type: string, description: What to ship }
  stage: { type: string, choices: [test, live], default: test }
  copies: { type: integer, default: 2 }
  dry: { type: boolean, default: false }
  labels: { type: object, default: { team: web } }
triggers:
  by_hand: { manual: {} }
  urgent: { manual: { confirm: true }, input: { stage: live } }
  yearly: { schedule: "30 2 1 7 *", input: { commit: main } }
tasks:
  build: { delay: ${pause} }
  ship: { delay: 1ms }
  undo: { fail: Rolled back }
edges:
  - by_hand -> build -> ship
  - yearly -> build
  - urgent -> ship
  - { from: ship, on: failed, to: undo }
`;

async function startedRun(page, send) {
  await page.waitForURL(/\/runs\/[0-9a-f-]{36}$/);
  return send("GET", `/v1/runs/${page.url().slice(-36)}`);
}

describeConsole("flows", () => {
  test("a flow shows its graph, source and versions", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, send } = filler(server);
    const open = (name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).press("Enter");
    await page.goto("/flows");
    await page.getByText("There are no flows yet").waitFor();
    await inspect("flows-empty");

    for (const pause of ["1ms", "2ms", "3ms"]) await apply({ deploy: deploy(pause) });
    await send("PUT", "/api/metadata/workflow", [workflow("shipping", { description: "Sends a parcel" })]);
    await send("POST", "/v1/triggers/deploy/yearly/backfill", { from: "2020-01-01", to: "2021-12-31" });
    await page.reload();
    await page.getByText(MARKUP).waitFor();
    await inspect("flows");
    await page.getByRole("searchbox").pressSequentially("DEPL");
    await page.getByText("1 flow", { exact: true }).waitFor();
    await page.getByRole("link", { name: "deploy" }).press("Enter");
    await page.getByRole("region", { name: "The graph of deploy" }).getByText("undo", { exact: true }).waitFor();
    expect(await page.getByRole("link", { name: "Edit" }).getAttribute("href")).toBe("/designer/deploy");
    await inspect("flow");

    await open("Source");
    expect(await page.getByRole("region", { name: "Source" }).locator("pre").last().textContent()).toBe(deploy("3ms"));
    await inspect("flow-source");
    await open("Versions");
    await page.locator("del", { hasText: "2ms" }).waitFor();
    await page.getByLabel("From", { exact: true }).selectOption("1");
    await page.locator("del", { hasText: "1ms" }).waitFor();
    expect(await page.locator("ins").allTextContents()).toEqual(["  build: { delay: 3ms }"]);
    await inspect("flow-versions");
  });

  test("a trigger shows its times and record and can be switched off, and a form starts the flow", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, send } = filler(server);
    await apply({ deploy: deploy("1ms") });
    await send("POST", "/v1/triggers/deploy/yearly/backfill", { from: "2020-01-01", to: "2021-12-31" });
    await page.goto("/flows/deploy?tab=triggers");
    await page.getByRole("region", { name: "Record of yearly" }).getByText("started").nth(1).waitFor();
    expect(await page.getByRole("region", { name: "Next times of yearly" }).getByRole("listitem").count()).toBe(5);
    await inspect("flow-triggers");
    await page.getByRole("switch").press("Space");
    await page.getByRole("switch", { checked: false }).waitFor();
    expect((await send("GET", "/v1/triggers/deploy/yearly")).enabled).toBe(false);

    await page.getByRole("button", { name: "Start" }).press("Enter");
    const dialog = page.getByRole("dialog");
    await dialog.getByLabel("Trigger").selectOption("urgent");
    expect(await dialog.getByLabel("stage").inputValue()).toBe("live");
    await dialog.getByLabel("asks first").check();
    await dialog.getByLabel("copies").press("Enter");
    await dialog.getByText('The input "commit" is required.').waitFor();
    await inspect("flow-start");
    await dialog.getByLabel("dry").selectOption("true");
    await dialog.getByLabel("copies").fill("7");
    await dialog.getByLabel("commit").fill("007");
    await page.keyboard.press("Enter");
    expect(await startedRun(page, send)).toMatchObject({
      trigger: "urgent",
      input: { commit: "007", stage: "live", copies: 7, dry: true, labels: { team: "web" } },
    });
  });

  test("a Conductor definition does the same, and a viewer is offered no change", async () => {
    const { server, page, inspect } = await openConsole();
    const { send, become, apply, start: startFlow } = filler(server);
    const versions = [1, 2].map((version) => workflow("shipping", { version, inputParameters: ["to"] }));
    await send("PUT", "/api/metadata/workflow", versions);
    const schedule = { name: "spring", cronExpression: "0 0 0 1 3 *", startWorkflowRequest: { name: "shipping" } };
    await send("POST", "/api/scheduler/schedules", schedule);
    await page.goto("/flows/shipping?version=1&tab=triggers");
    await page.getByRole("switch").click();
    await page.getByRole("switch", { checked: false }).waitFor();
    expect(await page.getByRole("link", { name: "Edit" }).getAttribute("href")).toBe(
      "/designer/shipping?dialect=conductor&version=1",
    );

    await page.getByRole("link", { name: "Graph and runs" }).click();
    await page.getByRole("button", { name: "Start" }).click();
    const [input, start] = [page.getByLabel("Input"), page.getByRole("dialog").getByRole("button", { name: "Start" })];
    expect(JSON.parse(await input.inputValue())).toEqual({ to: "" });
    await input.fill("{ to");
    await start.click();
    await page.getByText("The input is not valid JSON").waitFor();
    await inspect("flow-conductor");
    await input.fill('{ "to": "Oslo" }');
    await start.click();
    const run = await startedRun(page, send);
    expect(run).toMatchObject({ version: 1, input: { to: "Oslo" } });

    await apply({ shipping: "tasks: { rest: { delay: 1ms } }" });
    await startFlow("shipping");
    const listed = page.getByRole("region", { name: "Runs", exact: true }).getByRole("link");
    async function listsOnlyItsRun() {
      await listed.first().waitFor();
      expect(await listed.evaluateAll((links) => links.map(({ pathname }) => pathname))).toEqual([`/runs/${run.id}`]);
    }
    await page.getByRole("link", { name: "Open the flow" }).click();
    await page.getByRole("heading", { name: "Recent runs" }).waitFor();
    await listsOnlyItsRun();
    await page.getByRole("link", { name: "All its runs" }).click();
    expect(await page.getByLabel("Kind").inputValue()).toBe("conductor");
    await listsOnlyItsRun();

    await become(page, "viewer");
    await page.goto("/flows/shipping?dialect=conductor&tab=triggers");
    await page.getByText("Off", { exact: true }).waitFor();
    expect(await page.getByRole("main").locator("button, .button").count()).toBe(0);
  });

  test("markup in a name stays text, and long versions that are hard to match still compare", async () => {
    const { server, page } = await openConsole();
    const notes = Array.from({ length: 30_000 }, (_, line) => `# ${line}\n`);
    for (const lines of [notes, notes.toReversed()])
      await filler(server).apply({ odd: `name: '${MARKUP}'\n${lines.join("")}tasks: { rest: { delay: 1s } }\n` });
    await page.goto("/flows");
    await page.getByRole("link", { name: MARKUP }).click();
    await page.getByRole("heading", { name: MARKUP }).waitFor();
    await page.getByRole("link", { name: "Versions" }).click();
    await page.getByText("30,000 added, 30,000 removed. They differ too much").waitFor();
    expect(await page.locator("del, ins").count()).toBeLessThanOrEqual(1000);
  });
});
