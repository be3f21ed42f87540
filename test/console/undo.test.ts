import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { partsOf } from "./designer-parts.ts";
import { startFlow, work } from "./runs.ts";

const ORDER = `tasks:
  reserve: { worker: reserve, undo: { release: { worker: release } } }
  charge: { worker: charge, undo: { refund: { worker: refund } } }
  ship: { worker: ship }
`;

describeConsole("undo", () => {
  test("a cancel says what it will undo, and an undo that fails is retried", async () => {
    const { server, page, inspect } = await openConsole();
    const { node, press } = partsOf(page);
    const id = await startFlow(server, "order", ORDER);
    await work(server, "reserve");
    await work(server, "charge");
    await page.goto(`/runs/${id}`);
    await press("Cancel…");
    await page.getByText("charge by refund, reserve by release").waitFor();
    await press("Cancel the run");
    await work(server, "refund", { status: "FAILED", reasonForIncompletion: "The bank is down" });
    await work(server, "release");
    await page.getByText('The undo "refund" of "charge" failed').first().waitFor();
    await node("reserve").getByText("undone").waitFor();
    await inspect("undo");

    await press("Retry…");
    await page.getByRole("dialog").getByText("charge by refund").waitFor();
    await press("Retry the run");
    await work(server, "refund");
    await node("charge").getByText("undone").waitFor();
  });

  test("a task that a retry did not run again says so", async () => {
    const { server, page, inspect } = await openConsole();
    const { node, press } = partsOf(page);
    const id = await startFlow(server, "order", ORDER.replace(/charge: .*/, "mail: { worker: mail }"));
    await work(server, "reserve");
    await work(server, "mail");
    await work(server, "ship", { status: "FAILED" });
    await work(server, "release");
    await page.goto(`/runs/${id}`);
    await press("Retry…");
    await press("Retry the run");
    await work(server, "reserve");
    await node("mail").getByText("kept").click();
    await page.getByText("kept its earlier result").first().waitFor();
    expect(await node("reserve").getByText("kept").count()).toBe(0);
    await inspect("undo-kept");
  });

  test("the designer adds an undo to a task", async () => {
    const { page, inspect } = await openConsole();
    const { node, press, field, text } = partsOf(page);
    await page.goto("/designer");
    await press("Add run task");
    await field("run").fill("./charge.sh");
    await press("Add");
    await field("Where a task goes").selectOption({ label: "To undo run_1" });
    await press("Add http task");
    await node("run_1.undo.http_1").waitFor();
    await inspect("undo-designer");
    await node("run_1.undo.").getByText("undo", { exact: true }).first().click();
    await page.getByText("Tasks that take it back").waitFor();
    expect(await text()).toMatch(/undo:\s+http_1:/);
  });
});
