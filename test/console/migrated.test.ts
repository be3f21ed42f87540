import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { filler } from "./sample.ts";

describeConsole("a migrated run", () => {
  test("is drawn in its present version, with the task that is gone beside it", async () => {
    const { page, server, inspect } = await openConsole();
    const { apply, start } = filler(server);
    await apply({ order: "tasks: { reserve: { set: { a: 1 } }, wait: { signal: paid } }" });
    const id = await start("order");
    await page.goto(`/runs/${id}`);
    await page.getByText("reserve").first().waitFor();
    await apply({ order: "tasks: { payment: { signal: paid }, ship: { set: { b: 1 } } }" });
    const { status } = await server.request("POST", `/v1/runs/${id}/migrate`, { map: { wait: "payment" } });
    expect(status).toBe(200);
    await page.getByText("reserve (version 1)").first().waitFor();
    await page.getByText("ship", { exact: true }).first().waitFor();
    await inspect("migrated-run");
  });
});
