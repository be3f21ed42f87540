import { expect, test } from "vitest";
import { writeFiles } from "../support/folder.ts";
import { describeConsole, openConsole } from "./browser.ts";

describeConsole("a flow's files", () => {
  test("they are listed with its source, and a changed one shows between versions", async () => {
    const files = { "f.yaml": "files: [load.sh]\ntasks: { load: { run: sh load.sh } }\n" };
    const { server, page, inspect } = await openConsole({ files });
    for (const text of ["echo one", "echo two"]) {
      writeFiles(server.cwd, { "load.sh": text });
      expect((await server.baton("apply", "f.yaml")).code).toBe(0);
    }
    await page.goto("/flows");
    await page.getByRole("link", { name: "f", exact: true }).click();
    const views = page.getByRole("navigation", { name: "Views" });
    await views.getByRole("link", { name: "Source" }).click();
    const line = page.getByText(/\d{3}\s+[\da-f]{12}\s+load\.sh/);
    await line.waitFor();
    await inspect("flow-files");
    await views.getByRole("link", { name: "Versions" }).click();
    await expect.poll(() => line.count(), { timeout: 20_000 }).toBe(2);
  });
});
