import { expect, test } from "vitest";
import { describeConsole, openConsole } from "./browser.ts";
import { partsOf } from "./designer-parts.ts";
import { startFlow, work } from "./runs.ts";

const ORDER = `inputs: { total: { type: number } }
tasks:
  fan: { split: {} }
  note: { script: "return 1" }
  check: { worker: check, retry: { attempts: 2, delay: 300ms } }
  both: { join: fan }
  review: { approval: Ship it? }
  ship: { run: sleep 0.2 }
edges:
  - fan -> note -> both
  - fan -> check -> both
  - { from: both, if: inputs.total > 1000, to: review }
  - both -> ship
  - review -> ship
`;
const STRICTER = ORDER.replace("> 1000", "> 500");

async function finishOrder(server, total, fails = 0) {
  const id = await startFlow(server, "order", ORDER, { total });
  for (let left = fails; left > 0; left--) await work(server, "check", { status: "FAILED" });
  if (fails < 2) await work(server, "check");
  await server.request("GET", `/v1/runs/${id}?waitMs=20000`);
  return id;
}

describeConsole("what a change would do, and where the time went", () => {
  test("a flow's plot leads to a run's chain, and the designer plays an edit before it is saved", async () => {
    const { server, page, inspect } = await openConsole();
    await finishOrder(server, 20);
    await finishOrder(server, 30, 2);
    const id = await finishOrder(server, 700, 1);
    await page.goto("/flows/order");
    await page.getByText("2 succeeded").waitFor();
    await inspect("flow-durations");
    await page.locator(`.durations a[href*="${id}"] path`).click();
    await page.getByText("The chain that decided its length").click();
    await page.getByRole("region", { name: "The chain" }).getByText("waiting to try again").waitFor();
    expect(await page.locator(".in-chain b").allTextContents()).toEqual(["check", "check", "both", "ship"]);
    await inspect("timeline-chain");

    await page.getByRole("link", { name: "Open the flow" }).click();
    await page.getByRole("link", { name: "Edit" }).click();
    await partsOf(page).type(STRICTER);
    await page.getByRole("button", { name: "Dry run: 1 of 3 would differ" }).click();
    await page.getByText("After both, it would now go to review, not ship.").waitFor();
    await inspect("designer-dry-run");
    await page.getByRole("dialog").getByRole("button", { name: "Save" }).click();
    await page.getByText("Saved as version 2").waitFor();
  });

  test("an approver sees the dry run beside a submission, as on the command line", async () => {
    const { server, page, inspect } = await openConsole({ args: ["--approve-definitions"] });
    const { key } = (await server.request("POST", "/v1/keys", { name: "writer", roles: ["author"] })).body;
    const submit = async (source) =>
      (await server.request("POST", "/v1/flows", { file: "order.yaml", source }, key)).body.submission;
    await server.request("POST", `/v1/submissions/${await submit(ORDER)}/approve`, {});
    await finishOrder(server, 700);
    const submission = await submit(STRICTER);
    await page.goto("/approvals");
    await page.getByText("it would now go to review, not ship").waitFor();
    await inspect("approvals-dry-run");
    expect((await server.baton("submissions", "show", submission)).stdout).toContain(
      "it would now go to review, not ship",
    );
  });
});
