import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { filler, MARKUP } from "./sample.ts";

const FLOWS = {
  backup: "inputs: { host: { default: db1 } }\ntasks: { dump: { fail: The disk is full } }",
  resize: "inputs: { file: { default: cat.png } }\ntasks: { shrink: { worker: images } }",
};

describeConsole("the list of runs", () => {
  test("filters, searches and pages, with each view in its address", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, start, become } = filler(server);
    const rows = page.locator("tbody tr");
    const shows = (count) => expect.poll(() => rows.count(), { timeout: 20_000 }).toBe(count);
    await page.goto("/runs");
    await page.getByText("Nothing has run yet").waitFor();
    await inspect("runs-empty");

    await apply(FLOWS);
    const marked = await start("resize", { file: MARKUP });
    for (const host of ["db1", "db2", "db3"]) await start("backup", { host });
    await page.goto("/runs?limit=3");
    await shows(3);
    await page.getByRole("link", { name: "Older" }).click();
    await page.getByText(`file=${MARKUP}`).waitFor();
    await page.getByRole("link", { name: "Failed" }).click();
    await shows(3);

    await page.getByLabel("Flow", { exact: true }).fill("backup");
    await page.getByRole("button", { name: "More" }).click();
    await page.getByLabel("Started from").fill("2020-01-01T00:00");
    await page.getByLabel("Input", { exact: true }).fill("host=db2");
    await page.keyboard.press("Enter");
    await shows(1);
    expect(page.url()).toMatch(/\?flow=backup&status=failed&since=20\S+&input=host%3Ddb2&limit=3$/);
    await page.reload();
    await shows(1);
    expect(await page.getByLabel("Started from").inputValue()).toBe("2020-01-01T00:00");
    await inspect("runs-filtered");

    await page.getByRole("link", { name: "Clear the filters" }).click();
    for (const text of [MARKUP, marked.slice(-8)]) {
      await shows(4);
      await page.getByRole("searchbox").fill(text);
      await page.keyboard.press("Enter");
      await shows(1);
      await page.goBack();
    }
    await become(page, "viewer");
    await page.reload();
    await shows(4);
    expect(await page.getByRole("checkbox").count()).toBe(0);
    await page.getByRole("searchbox").fill(marked);
    await page.keyboard.press("Enter");
    await page.waitForURL(`/runs/${marked}`);
  });

  test("finds an order's UUID, any case, name=value and a correlation id, and looks again when asked", async () => {
    const { server, page } = await openConsole();
    const { apply, start, send } = filler(server);
    const order = "3f2b8c1e-9d4a-4c6b-8e1f-0a1b2c3d4e5f";
    await apply(FLOWS);
    for (const file of [order, "MÜLLER.png"]) await start("resize", { file });
    const workflowDef = { name: "ship", tasks: [{ name: "pack", taskReferenceName: "pack" }] };
    await send("POST", "/api/workflow", {
      name: "ship",
      workflowDef,
      correlationId: "Parcel-77",
      input: { to: "Oslo" },
    });
    await page.goto("/runs");
    for (const [text, shown] of [
      [order, `file=${order}`],
      ["parcel-77", "to=Oslo"],
      [`file=${order}`, `file=${order}`],
      ["müller", "file=MÜLLER.png"],
    ]) {
      await page.getByRole("searchbox").fill(text);
      await page.keyboard.press("Enter");
      await page.waitForURL((url) => url.searchParams.get("text") === text);
      await page.getByRole("row", { name: shown }).waitFor();
      await page.getByText("1 run, newest first").waitFor();
    }
    await start("resize", { file: "Müller.jpg" });
    await page.getByRole("button", { name: "Find" }).click();
    await page.getByText("2 runs, newest first").waitFor();

    await Promise.all(Array.from({ length: 50 }, () => start("resize")));
    await page.goto("/audit?by=ADMIN&action=Run&target=RESIZE");
    await page.getByText("50 of 53 entries").waitFor();
  });

  test("acts on many, saying first what will happen and then what was refused", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, start, send } = filler(server);
    await apply(FLOWS);
    const ids = [await start("resize"), await start("resize"), await start("backup")];
    const statuses = () => Promise.all(ids.map(async (id) => (await send("GET", `/v1/runs/${id}`)).status));
    const dialog = page.getByRole("dialog");
    async function ask(verb) {
      await page.getByLabel("Choose all on this page").press("Space");
      await page.getByRole("button", { name: verb, exact: true }).press("Enter");
    }
    async function confirm(label, result) {
      await dialog.getByRole("button", { name: label }).press("Enter");
      await dialog.getByRole("heading", { name: result }).waitFor();
    }
    async function close() {
      await page.keyboard.press("Escape");
      await page.getByText("Choose runs to act on").waitFor();
    }

    await page.goto("/runs");
    await ask("Pause");
    await confirm("Pause 2 runs", "2 runs paused");
    expect(await statuses()).toEqual(["paused", "paused", "failed"]);
    await close();
    await page.locator("tbody").getByText("paused").nth(1).waitFor();
    await ask("Resume");
    await confirm("Resume 2 runs", "2 runs resumed");
    await close();
    await inspect("runs");

    await ask("Cancel");
    await dialog.getByRole("region", { name: "Will be canceled" }).getByText("Stops shrink.").first().waitFor();
    await dialog.getByRole("region", { name: "Left as they are" }).getByText("Its status is failed.").waitFor();
    await dialog.getByLabel("Reason").fill("Wrong size");
    await inspect("runs-cancel");
    await send("POST", `/v1/runs/${ids[0]}/resolve`, { task: "shrink", as: "completed", reason: "Done by hand" });
    await confirm("Cancel 2 runs", "1 run canceled");
    await dialog.getByRole("region", { name: "1 refused" }).getByText("The run has already succeeded.").waitFor();
    expect((await send("GET", `/v1/runs/${ids[1]}`)).error).toBe("Wrong size");
    await close();

    await page.getByText("canceled", { exact: true }).waitFor();
    await ask("Retry");
    await dialog.getByText("Runs dump.").waitFor();
    await confirm("Retry 2 runs", "2 runs retried");
    expect(await statuses()).toEqual(["succeeded", "running", "failed"]);
  });
});
