import { expect, test } from "vitest";
import { startFlow } from "../agent/rig.ts";
import { describeConsole, openConsole } from "./browser.ts";

describeConsole("erasing", () => {
  test("a run's page asks, erases it, and goes to the list", async () => {
    const { server, page, inspect } = await openConsole();
    const run = await startFlow(server, "tasks: { a: { fail: No } }");
    await run.ended();
    await page.goto(`/runs/${run.id}`);
    await page.getByRole("button", { name: "Erase…" }).click();
    await page.getByText("This cannot be undone").waitFor();
    await inspect("run-erase");
    await page.getByRole("button", { name: "Erase the run" }).click();
    await page.getByText("Nothing has run yet").waitFor();
    expect((await server.request("GET", `/v1/runs/${run.id}`)).status).toBe(404);
  });
});
