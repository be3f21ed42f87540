import { expect, test } from "vitest";
import { completion, startProvider } from "../support/provider.ts";
import { describeConsole, openConsole } from "./browser.ts";
import { startFlow } from "./runs.ts";

describeConsole("a run that asks a model", () => {
  test("shows its token use, and what a failed attempt said", async () => {
    const { url } = await startProvider(completion("Once", "length"), completion("Once upon", "length"));
    const { server, page } = await openConsole();
    const flow = `tasks: { ask: { llm: { url: "${url}", model: m, prompt: Hi }, retry: { attempts: 2 } } }`;
    await page.goto(`/runs/${await startFlow(server, "story", flow)}`);
    await page.getByText("14 tokens in, 6 out").waitFor();
    await page.locator(".react-flow__node", { hasText: "ask" }).click();
    const panel = page.getByRole("complementary", { name: "The chosen task" });
    await panel.getByText("try 2").click();
    await panel.getByText("7 tokens in, 3 out").waitFor();
    expect(await panel.textContent()).toContain("Once upon");
  });
});
