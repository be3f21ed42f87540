import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { startFlow } from "./runs.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const SVG = '<svg xmlns="http://www.w3.org/2000/svg" onload="document.title=1"/>';
const FLOW = `
tasks:
  make:
    run: |
      printf '\\357\\273\\277name;total\\r\\n"Zoë; <b>";12\\r\\n' > orders.csv
      echo '{"id":9007199254740993}' > order.json
      echo '${SVG}' > logo.svg
      echo ${PIXEL} | base64 -d | tee dot.png > dot.bin
      seq 500000 > long.txt
    output_files: "*"`;

describeConsole("a run's files", () => {
  test("are listed, previewed as text, table or picture, and downloaded", async () => {
    const { server, page, inspect } = await openConsole();
    const id = await startFlow(server, "export", FLOW);
    await page.goto(`/runs/${id}?tab=files`);
    const dialog = page.getByRole("dialog");
    async function preview(name, look) {
      await page.getByRole("button", { name: `Preview ${name}` }).click();
      await look();
      await page.keyboard.press("Escape");
    }
    await preview("orders.csv", async () => {
      await dialog.getByRole("cell", { name: "Zoë; <b>", exact: true }).waitFor();
      await inspect("file-preview");
    });
    await preview("order.json", () => dialog.getByText('"id": 9007199254740993').waitFor());
    await preview("logo.svg", () => dialog.getByText(SVG).waitFor());
    await preview("dot.bin", () => dialog.getByText("This file is not text").waitFor());
    await preview("long.txt", () => dialog.getByText("only the start").waitFor());
    await preview("dot.png", () =>
      expect.poll(() => dialog.getByRole("img").evaluate((image) => image.naturalWidth), { timeout: 20_000 }).toBe(1),
    );
    await inspect("files");

    await page.goto(`/runs/${id}?attempt=1`);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "logo.svg" }).click(),
    ]);
    expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual([
      "logo.svg",
      `${SVG}\n`,
    ]);
    await inspect("attempt-files");
  });
});
