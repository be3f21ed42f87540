import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { partsOf } from "./designer-parts.ts";

const PRICES = `name: prices
triggers:
  nightly: { schedule: "30 2 * * *" }
  by_hand: { manual: {} }
tasks:
  ask: { split: {} }
  east: { script: return 1 }
  west: { script: return 2 }
  both: { join: ask }
  sum:
    script: |
      const { east } = tasks;
      return east.output + tasks.both.output.east + ((tasks) => tasks.east)({ east: 5 });
  count: { script: return Object.keys(tasks).length }
edges:
  - ask -> east -> both
  - ask -> west -> both
  - both -> sum -> count
outputs: { sum: "\${{ tasks.sum.output }}" }
`;

describeConsole("editing", () => {
  test("a task, a trigger and a flow are renamed whole, and a flow is restored and deleted as it was seen", async () => {
    const { server, page, inspect } = await openConsole();
    const { text, node, press, field, type } = partsOf(page);
    const get = async (path: string) => (await server.request("GET", path)).body;
    const apply = (file: string, source: string) => server.request("POST", "/v1/flows", { file, source });
    await apply("prices.yaml", PRICES);
    await apply("report.yaml", "tasks: { a: { call: prices }, b: { call: quotes } }");
    await server.request("POST", "/v1/triggers/prices/nightly/disable");
    await page.goto("/designer/prices");
    async function rename(id: string, name: string) {
      await node(id).press("Enter");
      await field("Name").fill(name);
      await field("Name").press("Enter");
    }
    await rename("east", "asia");
    await page
      .getByRole("alert")
      .getByRole("button", { name: /Line 14 return Object.keys/ })
      .waitFor();
    await inspect("leftovers");
    await rename("->nightly", "daily");
    await page.getByRole("alert").getByText("report calls it").waitFor();
    expect(await page.getByRole("alert").textContent()).toContain("Line 14");
    await press("Save");
    await page.getByText("Saved as version 2").waitFor();
    const run = JSON.parse((await server.baton("start", "prices", "--wait", "--json")).stdout);
    expect(run.output).toEqual({ sum: 7 });

    const renamed = (await text()).replace("name: prices", "name: quotes");
    await type(renamed);
    await press("Save");
    await page.getByRole("dialog").getByText("report calls it").waitFor();
    await inspect("rename");
    await press("Rename");
    await page.waitForURL("**/designer/quotes");
    expect((await get("/v1/flows")).map(({ name }) => name)).toEqual(["quotes", "report"]);
    expect(await get("/v1/triggers")).toMatchObject([{ flow: "quotes", trigger: "daily", enabled: false }]);

    await apply("quotes.yaml", `${renamed}# Second\n`);
    await page.goto("/flows/quotes?tab=versions");
    await press("Restore version 1…");
    await page.getByRole("dialog").locator("del", { hasText: "# Second" }).waitFor();
    await inspect("restore");
    await apply("quotes.yaml", `${renamed}# Third\n`);
    await press("Restore");
    await page.getByRole("dialog").getByText("Someone else has saved").waitFor();
    await page.goto("/flows/quotes?version=1");
    await press("Restore version 1…");
    await press("Restore");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    expect(await get("/v1/flows/quotes")).toMatchObject({ version: 4, source: renamed });

    await page.getByRole("link", { name: "Open version 4" }).waitFor();
    await press("Delete…");
    await page.getByRole("dialog").getByText("report calls it").waitFor();
    expect((await server.baton("flows", "quotes", "--restore", "2")).stdout).toBe("quotes: saved as version 5\n");
    await press("Delete");
    await page.getByRole("dialog").getByText("Someone else has saved").waitFor();
    await page.getByRole("link", { name: "Open version 5", includeHidden: true }).waitFor();
    await press("Close");
    await press("Delete…");
    await press("Delete");
    await page.waitForURL("**/flows");
    expect(await get("/v1/triggers")).toEqual([]);
    await press("Restore quotes");
    await press("Restore");
    await page.waitForURL("**/flows/quotes");
    expect(await get("/v1/deleted-flows")).toEqual([{ name: "prices", version: 2 }]);
    expect((await server.baton("flows", "quotes", "--delete")).stderr).toContain("still name it: report (call)");

    await page.goto(`/runs/${run.id}`);
    const width = async () => (await page.locator(".run-panel").boundingBox()).width;
    const before = await width();
    await page.getByRole("separator", { name: "Width of the panel" }).press("ArrowLeft");
    expect(await width()).toBeCloseTo(before + 32, -0.5);
    expect(await page.evaluate("document.documentElement.scrollHeight - innerHeight")).toBe(0);
  });

  test("tabs keep their own drafts, panes their sizes, and a pasted Conductor definition its versions", async () => {
    const { server, page, inspect } = await openConsole();
    const { text, node, press, type } = partsOf(page);
    await server.request("POST", "/v1/flows", { file: "prices.yaml", source: PRICES });
    await page.goto("/designer/prices");
    await type(`${PRICES}# First`);
    await page.getByText("Unsaved", { exact: true }).waitFor();
    const tab = await page.context().newPage();
    await tab.goto("/designer/prices");
    await tab.getByText("Another tab").waitFor();
    expect(await partsOf(tab).text()).toBe(PRICES);
    await partsOf(tab).type(`${PRICES}# Second`);
    await tab.getByText("Unsaved", { exact: true }).waitFor();
    await tab.close();

    const canvas = () => page.locator(".canvas").boundingBox();
    const before = await canvas();
    expect(before.height).toBeGreaterThan(650);
    const grip = await page.getByRole("separator", { name: "Width of the text" }).boundingBox();
    await page.mouse.move(grip.x + 5, 400);
    await page.mouse.down();
    await page.mouse.move(grip.x + 105, 400);
    await page.mouse.up();
    await page.getByRole("separator", { name: "Height of the designer" }).press("ArrowDown");
    await page.reload();
    await page.getByText("Your unsaved draft was restored").waitFor();
    expect((await canvas()).width).toBeCloseTo(before.width + 100, -0.5);
    expect((await canvas()).height).toBeCloseTo(before.height + 32, -0.5);
    expect(await text()).toBe(`${PRICES}# First`);
    await press("Open that draft");
    expect(await text()).toBe(`${PRICES}# Second`);
    await server.request("DELETE", "/v1/flows/prices");
    await press("Save");
    await page.getByRole("dialog", { name: "prices has been deleted or renamed" }).waitFor();

    const definition = (task: string, version = 1) =>
      JSON.stringify({ name: "orders", version, tasks: [{ name: task, taskReferenceName: task }] });
    await page.goto("/flows");
    await press("Paste a definition");
    await page.getByRole("dialog").getByRole("textbox").fill(definition("charge"));
    await inspect("paste");
    await press("Open in the designer");
    await node("charge").waitFor();
    await press("Save");
    await page.getByText("Saved as version 1").waitFor();
    await type(definition("ship"));
    await press("Save");
    await page.getByRole("dialog", { name: "orders already has a version 1" }).waitFor();
    await inspect("overwrite");
    await press("Save as version 2");
    await page.getByText("Saved as version 2").waitFor();
    await type(definition("pack", 2));
    await press("Save");
    await press("Overwrite version 2");
    await page.getByText("Saved as version 2").waitFor();
    await page.goto("/flows/orders?dialect=conductor&tab=versions");
    await press("Restore version 1…");
    await press("Restore");
    await page.getByRole("link", { name: "Open version 3" }).waitFor();
    const all = (await server.request("GET", "/api/metadata/workflow")).body;
    expect(all.map(({ tasks }) => tasks[0].name)).toEqual(["charge", "pack", "charge"]);
  });
});
