import { expect, test, vi } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { filler } from "./sample.ts";

describeConsole("a family in the console", () => {
  test("an ended run's page cancels what the run has left going", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, start, send } = filler(server);
    await apply({
      hold: "triggers: { called: { workflow: {} } }\ntasks: { wait: { signal: go } }",
      top: "tasks: { one: { call: { flow: hold, wait: false } }, two: { call: { flow: hold, wait: false } } }",
    });
    const id = await start("top");
    await vi.waitUntil(async () => (await send("GET", `/v1/runs/${id}`)).endedAt, { timeout: 20_000 });
    const dialog = page.getByRole("dialog");
    const ask = page.getByRole("button", { name: "End what it started…" });
    const confirm = dialog.getByRole("button", { name: "Cancel those runs" });
    await page.goto(`/runs/${id}`);
    await ask.click();
    await dialog.getByText("2 runs that it started will be canceled.").waitFor();
    await inspect("left-going");
    await confirm.click();
    await dialog.waitFor({ state: "hidden" });
    expect((await send("GET", "/v1/runs?flow=hold")).map(({ status }) => status)).toEqual(["canceled", "canceled"]);

    await ask.click();
    await dialog.getByText("has left nothing going").waitFor();
    expect(await confirm.isEnabled()).toBe(false);
    await inspect("nothing-left");
  });
});
