import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { partsOf } from "./designer-parts.ts";
import { filler } from "./sample.ts";

const STEP = "tasks: { note: { set: { done: true } } }";
const ORDER = `inputs: { order: {} }
key: \${{ inputs.order }}
triggers:
  payment:
    workflow: { after: sales }
    if: trigger.run.status === 'succeeded'
    signal: { name: paid, key: "7", keep: 1s }
  by_hand: { manual: {} }
  ready: { workflow: { after: [sales, stock] }, debounce: 1m, input: { order: 1 } }
tasks: { pay: { signal: paid } }`;

describeConsole("a trigger's events", () => {
  test("are shown while they wait, can be fired again, and are edited in the designer", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, start } = filler(server);
    const { node, field, press, text } = partsOf(page);
    await apply({ sales: STEP, stock: STEP, order: ORDER });
    await start("sales");
    await page.goto("/flows/order?tab=triggers");
    await page.getByText("waits for stock (has sales)").waitFor();
    const again = page.getByRole("button", { name: "Fire again" });
    await again.waitFor();
    await inspect("triggers-waiting");
    await start("order", { order: 7 });
    await again.click();
    await page.getByText("signaled").waitFor();
    await press("Start");
    const choices = page.getByRole("dialog").getByRole("option");
    await expect.poll(() => choices.allTextContents()).toEqual(["by_hand (manual)", "ready (workflow)"]);

    await page.goto("/designer/order");
    await node("->payment").click();
    await field("if").fill("trigger.run.error === null");
    await expect.poll(text).toContain("if: trigger.run.error === null");
    expect(await page.locator(".react-flow__edge").count()).toBe(2);
  });
});

describeConsole("a broker's event whose handlers start no workflow", () => {
  test("has a card, which says what it lacks", async () => {
    const { server, page, inspect } = await openConsole();
    const actions = [{ action: "complete_task", complete_task: { taskId: "${key}" } }];
    await server.request("POST", "/api/event", { name: "paid", event: "kafka:payments", active: true, actions });
    await page.goto("/flows");
    await page.getByRole("link", { name: "kafka:payments" }).waitFor();
    await inspect("broker-event-list");
    await page.getByRole("link", { name: "kafka:payments" }).click();
    await page.getByRole("switch", { name: "kafka:payments is on" }).waitFor();
    await page.getByText("CONDUCTOR_KAFKA").waitFor();
    await inspect("broker-events");
  });
});
