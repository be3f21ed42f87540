import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { filler } from "./sample.ts";

const ORDER = `inputs: { order: {}, shop: {} }
key: \${{ inputs.order }}
labels: { shop: "\${{ inputs.shop }}" }
tasks: { pay: { signal: paid } }`;

describeConsole("keys and labels", () => {
  test("an address or the search box opens a run by its key, and a label leads to its runs", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, start } = filler(server);
    await apply({ order: ORDER });
    const plain = await start("order", { order: 1042, shop: "north" });
    const odd = await start("order", { order: "EU/50% é", shop: "south" });
    await page.goto(`/runs/order/EU/${encodeURIComponent("50% é")}?tab=data`);
    await page.waitForURL(`**/runs/${odd}?tab=data`);
    await page.getByText("Key EU/50% é").waitFor();
    await inspect("run-keyed");
    await page.getByRole("link", { name: "shop=south" }).click();
    await page.getByRole("link", { name: "order/EU/50% é" }).waitFor();
    expect(await page.locator("tbody tr").count()).toBe(1);
    expect(await page.getByLabel("Label", { exact: true }).inputValue()).toBe("shop=south");
    await inspect("runs-labeled");
    await page.getByLabel("Search", { exact: true }).fill("order/1042");
    await page.keyboard.press("Enter");
    await page.waitForURL(`**/runs/${plain}`);
  });
});
