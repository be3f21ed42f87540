import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { partsOf } from "./designer-parts.ts";
import { filler } from "./sample.ts";

const order = (method) => `inputs: { customer: { type: string } }
tasks:
  charge: { set: { paid: true } }
  label: { set: { name: "\${{ inputs.customer.${method}() }}" } }
`;
const waiting = (task) => `tasks: { ${task}: { signal: paid } }`;

async function open() {
  const opened = await openConsole();
  const { page, server } = opened;
  const dialog = page.getByRole("dialog");
  const count = async (query) => (await server.request("GET", `/v1/runs/count?${query}`)).body.total;
  const titled = (name) => dialog.getByRole("heading", { name, exact: true }).waitFor();
  return { ...opened, ...filler(server), ...partsOf(page), dialog, count, titled };
}

describeConsole("repairing runs", () => {
  test("the fix is saved, and then the failed runs are retried with it", async () => {
    const { page, inspect, apply, start, press, type, dialog, count, titled } = await open();
    await apply({ order: order("toUppercase") });
    const [first] = await Promise.all(["a", "b", "c", "d"].map((customer) => start("order", { customer })));
    await page.goto("/designer/order");
    await type(order("toUpperCase"));
    await page.keyboard.press("ControlOrMeta+s");
    await page.getByText("4 failed runs have an older version.").waitFor();
    await inspect("repair-designer");

    const other = await page.context().newPage();
    await other.goto(`/runs/${first}`);
    await other.getByRole("button", { name: "Retry with the latest version…" }).click();
    await other.getByRole("button", { name: "Retry the run" }).click();
    await other.getByRole("status", { name: "The run's status" }).getByText("succeeded").waitFor();
    await other.close();

    await press("Retry with the latest version…");
    await dialog.getByText("3 runs would be retried.").waitFor();
    await inspect("repair-preview");
    expect(await count("status=failed")).toBe(3);
    await dialog.getByLabel("Runs a second").fill("2");
    await press("Retry 3 runs");
    await titled("3 runs retried");
    await inspect("repair-done");
    expect(await count("status=succeeded")).toBe(4);
  });

  test("waiting runs are migrated once a renamed task is named, and canceled by filter", async () => {
    const { page, inspect, apply, start, press, dialog, count, titled } = await open();
    await apply({ order: waiting("wait"), other: waiting("wait") });
    const [first] = await Promise.all(["order", "order", "order", "other"].map((flow) => start(flow)));
    await apply({ order: waiting("payment") });
    await page.goto(`/runs/${first}`);
    await press("Migrate…");
    await dialog.getByText("cannot move to version 2").waitFor();
    await dialog.getByLabel("Renamed tasks").fill("wait=payment");
    await press("Migrate the run");
    await page.getByRole("link", { name: "Version 2" }).waitFor();

    await page.goto("/flows/order");
    await page.getByText("2 running runs have an older version.").waitFor();
    await inspect("repair-flow");
    await press("Migrate…");
    await dialog.getByRole("region", { name: "2 runs left unchanged" }).getByText("cannot move to version 2").waitFor();
    await inspect("repair-refused");
    await dialog.getByLabel("Renamed tasks").fill("wait=payment");
    await dialog.getByText("2 runs would be migrated.").waitFor();
    await press("Migrate 2 runs");
    await titled("2 runs migrated");
    expect(await count("flow=order&beforeVersion=2")).toBe(0);

    await page.goto("/runs?flow=order");
    await press("Cancel all…");
    await press("Cancel 3 runs");
    await titled("3 runs canceled");
    expect(await count("status=running")).toBe(1);
  });

  test("failures are acknowledged, one and then the rest, and a run is rerun with another input", async () => {
    const { page, inspect, apply, start, send, press, dialog, titled } = await open();
    await apply({ backup: "inputs: { host: {}, disk: {}, tape: {} }\ntasks: { dump: { fail: The disk is full } }" });
    const [first] = await Promise.all(["db1", "db2"].map((host) => start("backup", { host, disk: 2, tape: 1 })));
    await apply({ backup: "inputs: { host: {}, disk: { default: 1 } }\ntasks: { dump: { fail: No room } }" });
    await page.goto(`/runs/${first}`);
    await page.getByText("the latest is 2").waitFor();
    await inspect("repair-run");
    await press("Acknowledge");
    await page.getByText(/^Acknowledged .* by admin/).waitFor();
    await press("Rerun…");
    await dialog.getByLabel("host").fill("db3");
    await dialog.getByLabel("The flow no longer has the input tape").check();
    await inspect("repair-rerun");
    await press("Start the new run");
    await page.getByRole("link", { name: "The run that it repeats" }).waitFor();
    expect((await send("GET", `/v1/runs/${page.url().slice(-36)}`)).input).toEqual({ host: "db3", disk: 2 });

    await page.goto("/");
    await page.getByRole("link", { name: "2 failed runs" }).click();
    await page.getByText("All that match").waitFor();
    await inspect("repair-list");
    await press("Acknowledge…");
    await press("Acknowledge 2 runs");
    await titled("2 runs acknowledged");
    await page.goto("/");
    await page.getByText("apart from acknowledged ones").waitFor();
  });
});
