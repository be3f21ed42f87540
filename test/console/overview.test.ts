import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { filler, MARKUP } from "./sample.ts";

describeConsole("the overview", () => {
  test("welcomes a newcomer, then shows what needs attention, in under 300 KB", async () => {
    const { server, page, inspect } = await openConsole();
    const { apply, start } = filler(server);
    const bodies = [];
    page.on("response", (response) => response.url().includes("/v1/") || bodies.push(response.body()));
    await page.goto("/");
    await page.getByRole("link", { name: "Open the designer" }).waitFor();
    const sizes = (await Promise.all(bodies)).map((body) => gzipSync(body).length);
    page.removeAllListeners("response");
    expect(sizes.length).toBeGreaterThan(3);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(300_000);
    await inspect("overview-empty");

    await apply({
      report: 'triggers: { go: { manual: {} }, yearly: { schedule: "30 2 1 7 *" } }\ntasks: { sum: { delay: 1ms } }',
      backup: 'inputs: { why: {} }\ntasks: { dump: { fail: "${{ inputs.why }}" } }',
      deploy: "tasks: { gate: { approval: Ship it to production? } }",
      resize: "tasks: { shrink: { worker: images } }",
    });
    const newest = [];
    for (const why of [MARKUP, "No answer from 10.0.0.1", "No answer from 10.0.0.2"])
      newest.unshift(await start("backup", { why }));
    await Promise.all(["deploy", "resize", ...Array(9).fill("report")].map((flow) => start(flow)));
    await page.reload();
    const failures = page.getByRole("region", { name: "3 failed runs" }).getByRole("listitem");
    await failures.first().waitFor();
    expect(await failures.allInnerTexts()).toEqual([
      expect.stringMatching(/backup › dump\s+No answer from 10.0.0.2\s+2 runs/),
      expect.stringContaining(MARKUP),
    ]);
    expect(await failures.first().getByRole("link").getAttribute("href")).toBe(`/runs/${newest[0]}?task=dump`);
    await page.getByRole("region", { name: "1 waiting approval" }).getByText("Ship it to production?").waitFor();
    await page.getByRole("region", { name: "1 queue with work that nobody takes" }).getByText("images").waitFor();
    await page.getByRole("link", { name: "report › yearly" }).waitFor();
    await page.getByRole("list", { name: "In all" }).getByText("3 failed").waitFor();
    await inspect("overview");

    await page.getByText("14 runs, as a table").press("Enter");
    await page.getByRole("region", { name: "Runs by time" }).getByRole("link").first().press("Enter");
    await page.waitForURL(/\/runs\?since=.+&until=/);
    await page.getByRole("region", { name: "Runs", exact: true }).waitFor();
  });

  test("names an agent that has gone silent", async () => {
    const { server, page } = await openConsole();
    await filler(server).apply({ rest: "tasks: { rest: { delay: 1s } }" });
    await page.goto("/");
    await page.getByText("No run failed in this time").waitFor();
    const agent = { labels: {}, host: "db1", seenAt: new Date(0).toJSON(), running: 0, slots: 1 };
    const json = [
      { ...agent, name: "here", state: "online" },
      { ...agent, name: "gone", state: "lost" },
    ];
    await page.route("**/v1/agents", (route) => route.fulfill({ json }));
    await page.reload();
    await page.getByRole("region", { name: "1 lost agent" }).getByRole("link", { name: "gone" }).waitFor();
  });
});
