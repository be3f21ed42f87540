import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { startFlow, work } from "./runs.ts";

const MARKUP = "<img src=x onerror=alert(1)>";
const LIVE = `
inputs: { note: { type: string } }
tasks:
  fetch: { worker: fetch }
  fallback: { worker: fallback, description: "${MARKUP}" }
  load:
    run: echo "$NOTE"; echo slow >&2; sleep 600
    env: { NOTE: "\${{ inputs.note }}" }
    finally: { tidy: { run: "true" } }
edges:
  - manual -> fetch -> load
  - { from: fetch, on: failed, to: fallback }
  - fallback -> load
`;
const WIDE = `
tasks:
  list: { script: "return Array.from({ length: 60 }, (_, index) => index)" }
  all:
    each:
      in: \${{ tasks.list.output }}
      keep_going: true
      tasks:
        note: { delay: 1ms }
        send: { worker: send }
      edges:
        - { from: note, if: item === 55, to: send }
  sign: { approval: Publish? }
`;
const HOSTS = `
tasks:
  all:
    each:
      in: [db1, { host: "${MARKUP}" }]
      tasks: { patch: { worker: patch, retry: { attempts: 2, delay: 1ms } } }
  report: { run: seq 900000 >&2 }
`;
const simple = (name) => ({ name, taskReferenceName: name });
const ORDER = {
  name: "order",
  tasks: [
    {
      ...simple("route"),
      type: "SWITCH",
      evaluatorType: "value-param",
      expression: "by",
      inputParameters: { by: "air" },
      decisionCases: { air: [simple("fly")], sea: [simple("sail")] },
    },
    {
      ...simple("both"),
      type: "FORK_JOIN",
      forkTasks: [[{ ...simple("bill"), type: "NOOP" }], [{ ...simple("check"), type: "HUMAN" }]],
    },
    { ...simple("done"), type: "JOIN", joinOn: ["bill", "check"] },
  ],
};

function partsOf(page) {
  return {
    node: (label) => page.locator(`.react-flow__node[aria-label="${label}"]`),
    status: (word) => page.getByRole("status", { name: "The run's status" }).getByText(word),
    button: (name) => page.getByRole("button", { name, exact: true }),
    tab: (name) => page.getByRole("navigation", { name: "Views of the run" }).getByRole("link", { name }),
    panel: page.getByRole("complementary", { name: "The chosen task" }),
    plan: page.getByRole("region", { name: "What will happen" }),
    taken: () => page.locator(".react-flow__edge:has(.taken)").evaluateAll((all) => all.map((edge) => edge.ariaLabel)),
  };
}

describeConsole("the page of a run", () => {
  test("says where it has masked a secret", async () => {
    const { server, page } = await openConsole();
    await server.request("PUT", "/v1/secrets/token", { value: "tok-4711" });
    const source = 'tasks: { say: { run: echo $KEY, env: { KEY: "${{ secrets.token }}" }, parse: text } }';
    await page.goto(`/runs/${await startFlow(server, "quiet", source)}?task=say`);
    const { panel } = partsOf(page);
    // Once for the log, and once for the output.
    await panel.getByText("*** stands for a secret.").nth(1).waitFor();
    expect(await page.content()).not.toContain("tok-4711");
  });

  test("follows a run live, shows markup as text, replays it, and cancels it by keyboard", async () => {
    const { server, page, inspect } = await openConsole();
    const { node, status, button, tab, panel, plan, taken } = partsOf(page);
    await page.goto(`/runs/${await startFlow(server, "live", LIVE, { note: MARKUP })}`);
    await node("fetch, worker, queued").locator(".token").waitFor();
    await page.getByText('live is running: "fetch"').waitFor();
    await work(server, "fetch", { status: "FAILED", reasonForIncompletion: MARKUP });
    await node("fetch, worker, handled").waitFor();
    await work(server, "fallback");

    await node("load, run, running").press("Enter");
    await panel.getByRole("log").getByText(MARKUP).waitFor();
    expect(page.url()).toContain("?task=load");
    await expect
      .poll(taken, { timeout: 20_000 })
      .toEqual([
        "Edge from manual to fetch, on succeeded",
        "Edge from fetch to fallback, on failed",
        "Edge from fallback to load, on succeeded",
      ]);
    expect(await page.locator("main img").count()).toBe(0);
    await inspect("run-live");

    await page.getByRole("slider", { name: "Replay" }).press("Home");
    await node("load, run, not reached").waitFor();
    await expect.poll(taken, { timeout: 20_000 }).toHaveLength(1);
    await page.waitForURL(/at=0/);
    await page.reload();
    await node("fetch, worker, queued").waitFor();
    await button("Go live").click();

    await button("Cancel…").press("Enter");
    await plan.getByText("tidy (cleanup)").waitFor();
    await inspect("run-cancel");
    await page.keyboard.type("Wrong day\n");
    await status("canceled").waitFor();
    await node("tidy, run, succeeded").waitFor();
    await tab("History").click();
    await page.getByRole("row", { name: "admin canceled Wrong day" }).waitFor();
    await inspect("run-history");
    await tab("Log").click();
    await page.getByRole("log").getByText(MARKUP).waitFor();
    await tab("Data").click();
    await page.getByRole("region", { name: "Input" }).getByText(MARKUP).waitFor();
    await inspect("run-data");
    await tab("Source").click();
    await page.getByText("fallback -> load").waitFor();
  });

  test("opens a fan-out into a list, retries its failed item, and approves", async () => {
    const { server, page, inspect } = await openConsole();
    const { node, status, button, tab, panel, plan } = partsOf(page);
    const id = await startFlow(server, "wide", WIDE);
    await work(server, "send", { status: "FAILED", reasonForIncompletion: "No such address" });
    await page.goto(`/runs/${id}?task=all`);
    await status("failed").waitFor();
    await node("note, delay, 60 succeeded").waitFor();
    await node("all, each, failed").getByText("1 of 60 failed").waitFor();
    await inspect("run-fan-out");

    await tab("Timeline").click();
    await button("Next page").click();
    await page.getByRole("link", { name: "send item 55" }).click();
    await panel.getByText("No such address").waitFor();
    await inspect("run-timeline");
    await button("Retry this item…").click();
    await plan.getByText("send (item 55)").waitFor();
    await button("Retry the run").click();
    await work(server, "send");

    await page.goto(`/runs/${id}`);
    await button("Approve").waitFor();
    await inspect("run-approval");
    await button("Approve").click();
    await status("succeeded").waitFor();
  });

  test("lists each item once with its value, replays a retry as it was, and opens a long log at its end", async () => {
    const { server, page, inspect } = await openConsole();
    const { node, status, panel } = partsOf(page);
    const id = await startFlow(server, "hosts", HOSTS);
    const failed = { status: "FAILED", reasonForIncompletion: "Down" };
    for (const result of [{}, failed, failed]) await work(server, "patch", result);
    const { endedAt, startedAt } = (await server.request("GET", `/v1/runs/${id}?waitMs=20000`)).body;
    await page.goto(`/runs/${id}?task=all`);
    await status("failed").waitFor();
    await server.request("POST", `/v1/runs/${id}/retry`);
    await work(server, "patch");
    await status("succeeded").waitFor();

    const items = panel.getByRole("list", { name: "Attempts" }).getByRole("link");
    expect(await items.allInnerTexts()).toEqual([
      expect.stringContaining("item 0: db1"),
      expect.stringContaining(`item 1: {"host":"${MARKUP}"}`),
    ]);
    await panel.getByRole("link", { name: "All 2" }).waitFor();
    await items.last().click();
    expect(await panel.getByRole("list", { name: "Earlier tries" }).getByText("failed").count()).toBe(2);
    await inspect("run-item");

    const pages = [];
    page.on("request", (request) => request.url().includes("/logs") && pages.push(request.url()));
    await page.goto(`/runs/${id}?task=report&at=${Date.parse(endedAt) - Date.parse(startedAt)}`);
    await node("patch, worker, 1 failed, 1 succeeded").waitFor();
    await node("all, each, failed").waitFor();
    await panel.getByText("Earlier lines are left out").waitFor();
    expect(await panel.getByRole("log").innerText()).toMatch(/\n900000\s*$/);
    expect(pages.length).toBeLessThan(3);
  });

  test("retries past a failure's own work only once that is said to have undone nothing", async () => {
    const { server, page, inspect } = await openConsole();
    const { status, button, plan } = partsOf(page);
    const tasks =
      "tasks: { charge: { worker: charge }, ship: { worker: ship }, refund: { worker: refund }, undone: { fail: No } }";
    const edges = "edges: [manual -> charge -> ship, { from: ship, on: failed, to: refund }, refund -> undone]";
    const id = await startFlow(server, "saga", `${tasks}\n${edges}`);
    await work(server, "charge");
    await work(server, "ship", { status: "FAILED" });
    await work(server, "refund");
    await page.goto(`/runs/${id}`);
    await button("Retry…").click();
    await page.getByText("--from charge").waitFor();
    await inspect("run-retry-refused");
    await page.getByLabel("Keep").check();
    await plan.getByText("ship").waitFor();
    await button("Retry the run").click();
    await work(server, "ship");
    await status("succeeded").waitFor();
  });

  test("follows a Conductor run through a pause and a restart of the server", async () => {
    const { server, page, inspect, expectOutage } = await openConsole();
    const { node, status, button, tab, panel, taken } = partsOf(page);
    expectOutage();
    const { text: id } = await server.request("POST", "/api/workflow", { name: "order", workflowDef: ORDER });
    await page.goto(`/runs/${id}`);
    await button("Pause").click();
    await status("paused").waitFor();
    await page.getByRole("link", { name: /^Version/ }).click();
    await page.getByText('"taskReferenceName": "fly"').waitFor();
    expect(await page.getByRole("link", { name: "Open the flow" }).count()).toBe(0);
    await tab("Graph").click();

    await server.kill();
    const notice = page.getByText("so this page may be out of date");
    await notice.waitFor();
    await server.restart({ keepPort: true });
    await notice.waitFor({ state: "detached" });
    await button("Resume").click();
    await work(server, "fly");
    await node("check, HUMAN, running").waitFor();
    await inspect("run-conductor");

    await node("check, HUMAN, running").click();
    await button("End by hand: check").click();
    await page.getByLabel("Reason").fill("Checked");
    await button("End the task").click();
    await status("succeeded").waitFor();
    await panel.getByText("completed by admin: Checked").waitFor();
    await expect
      .poll(async () => (await taken()).map((label) => /from (\w+ to \w+)/.exec(label)[1]), { timeout: 20_000 })
      .toEqual([
        ...["api to route", "route to fly", "fly to both"],
        ...["both to bill", "both to check", "bill to done", "check to done"],
      ]);
    await tab("Source").click();
    await page.getByText('"evaluatorType": "value-param"').waitFor();
    await page.goto("/runs/nothing");
    await page.getByRole("alert").getByText('There is no run "nothing".').waitFor();
  });
});
