import { expect, test } from "vitest";
import { describeConsole, LAPTOP, openConsole, PHONE } from "./browser.ts";
import { filler } from "./sample.ts";

const long = (start, length = 100) => start.padEnd(length, "_of_customer_accounts");
const REASON = `${long("reason", 2000)} END`;
/** What is wider inside than out, and so hides something or must be scrolled sideways. */
const OVERFLOWING = `[...document.querySelectorAll("html, .card, .scroll, .dialog-body, .node.trigger")]
  .filter((part) => part.checkVisibility() && part.scrollWidth > part.clientWidth + 10)
  .map((part) => part.ariaLabel || part.className || part.tagName)`;

describeConsole("long values", () => {
  test("push nothing out of view on a laptop or a phone, and can be read whole", async () => {
    const { server, page } = await openConsole({ args: ["--approve-definitions"] });
    const { send, apply } = filler(server);
    const [flow, agent] = [long("flow", 200), long("agent", 63)];
    const { key } = await send("POST", "/v1/keys", { name: long("key"), roles: ["admin", long("role")] });
    await send("POST", "/v1/keys", { name: "limited", roles: ["viewer"], flows: [flow.slice(50)] });
    await page.request.post("/v1/session", { data: { key } });
    async function asOther(path, data) {
      const answer = await page.request.post(path, { data });
      expect(answer.ok(), await answer.text()).toBe(true);
      return answer.json();
    }
    async function submit(description, verdict) {
      const source = JSON.stringify({
        description,
        inputs: { [long("input")]: { type: "string", default: long("value") } },
        triggers: { manual: { manual: {} }, [long("trigger")]: { schedule: { cron: "0 0 1 1 *", zone: "UTC" } } },
        tasks: { [long("task")]: { worker: { queue: long("queue") }, lock: long("lock") } },
      });
      await apply({ [flow]: source });
      const [{ id }] = await send("GET", "/v1/submissions");
      await asOther(`/v1/submissions/${id}/${verdict}`, { comment: REASON });
    }
    await submit(long("description", 1000), "approve");
    await submit("Another", "reject");
    const start = async () => (await asOther("/v1/runs", { flow, trigger: "manual" })).id;
    const [, , canceled] = [await start(), await start(), await start()];
    await asOther(`/v1/runs/${canceled}/cancel`, { reason: REASON });
    await send("GET", `/api/tasks/poll/other?workerid=${long("worker")}`);
    await send("PUT", `/v1/secrets/${long("secret")}`, { value: "tok-4711" });
    const labels = { [long("label", 63)]: long("value", 63) };
    const { token } = await send("POST", "/v1/agents/tokens", { name: agent, labels });
    await send("POST", "/v1/agent/enrol", { token, host: "host" });

    async function expectFit(view) {
      for (const size of [PHONE, LAPTOP]) {
        await page.setViewportSize(size);
        expect.soft(await page.evaluate(OVERFLOWING), `${view} at ${size.width}`).toEqual([]);
      }
    }
    const lists = ["/runs", "/flows", "/queues", "/agents", "/keys", "/secrets", "/audit", "/approvals"];
    for (const path of [`/runs/${canceled}?tab=history`, `/flows/${flow}?tab=triggers`, ...lists]) {
      await page.goto(path);
      await page.locator("td:visible").first().waitFor();
      await expectFit(path);
    }
    const rejected = page.getByRole("region", { name: "Rejected definitions" });
    expect(await rejected.innerText()).not.toContain("END");
    await rejected.getByRole("button", { name: "More" }).click();
    expect(await rejected.innerText()).toContain(REASON);

    await page.goto(`/flows/${flow}`);
    await page.locator(".node.trigger").first().waitFor();
    await page.getByRole("button", { name: "Start", exact: true }).click();
    await page.getByLabel(long("input")).waitFor();
    await expectFit("the graph and the start form");
  });
});
