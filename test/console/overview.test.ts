import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { serve } from "../service/rig.ts";
import { describeConsole, openConsole } from "./browser.ts";
import { filler, MARKUP } from "./sample.ts";

const DAY_MS = 86_400_000;
const BACKUP = 'inputs: { why: {} }\ntasks: { dump: { fail: "${{ inputs.why }}" } }';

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
      backup: BACKUP,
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

  test("shows an old run's new failure, every cause and a waiting definition, but no queue that is served", async () => {
    // Its clock is moved, so this server is in the test's own process.
    const app = await serve(
      { long: "tasks: { load: { worker: { queue: load, lease: 9d } } }", backup: BACKUP },
      { hasConsole: true, hasScheduler: true },
    );
    for (let count = 0; count < 3; count++) await app.start("long");
    const [{ taskId, workflowInstanceId }] = [await app.poll("load"), await app.poll("load")];
    await app.clock.advance(2 * DAY_MS);
    await app.call("POST", "/api/tasks", {
      taskId,
      workflowInstanceId,
      status: "FAILED",
      reasonForIncompletion: "Late",
    });
    for (const code of ["00060", "01555", "00001", "00054"]) await app.start("backup", { why: `Got ORA-${code}` });
    await app.clock.advance(1000);
    await Promise.all(
      Array.from({ length: 110 }, (_, at) => app.start("backup", { why: `No order ORD-${1000 + at}` })),
    );
    const url = await app.app.listen({ host: "127.0.0.1", port: 0 });
    const { page, inspect } = await openConsole({ server: { url, key: app.key } });

    // This server takes no agents.
    await page.route("**/v1/agents", (route) => route.fulfill({ json: [] }));
    await page.goto("/");
    const failures = page.getByRole("region", { name: "115 failed runs" });
    await failures.getByRole("button", { name: "and 1 more" }).click();
    const causes = await failures.getByRole("listitem").allInnerTexts();
    expect(causes[0]).toMatch(/No order ORD-\d+\s+110 runs/);
    for (const cause of ["ORA-00060", "ORA-01555", "long › load"]) expect(causes.join()).toContain(cause);
    await inspect("overview-causes");
    expect(await page.getByText("nobody takes").count()).toBe(0);
    await page.getByRole("link", { name: /^115 failed last/ }).click();
    await page.getByText("50 of 115 runs").waitFor();
    await page.goto("/queues");
    await page.getByRole("row", { name: "load workers busy 1" }).waitFor();
  });

  test("lists the definitions that wait for approval", async () => {
    const { server, page } = await openConsole({ args: ["--approve-definitions"] });
    await filler(server).apply({ backup: BACKUP });
    await page.goto("/");
    await page.getByRole("region", { name: "1 definition to approve" }).getByText("Submitted by admin").waitFor();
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
