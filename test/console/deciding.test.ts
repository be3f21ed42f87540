import { expect, test } from "vitest";
import { workflow } from "../access/rig.ts";
import { describeConsole, openConsole } from "./browser.ts";
import { work } from "./runs.ts";
import { filler } from "./sample.ts";

const PATIENT = { timeout: 20_000 };
const each = (tasks) => `{ each: { in: "\${{ [0, 1] }}", keep_going: true, tasks: ${tasks} } }`;

async function open(options = {}) {
  const opened = await openConsole(options);
  const { server, page } = opened;
  const helpers = filler(server);
  const dialog = page.getByRole("dialog");
  return {
    ...opened,
    ...helpers,
    dialog,
    button: (name, within = page) => within.getByRole("button", { name, exact: true }),
    runOf: (id) => helpers.send("GET", `/v1/runs/${id}`),
    /** Keeps the page's requests to a route from the server, until the function that it gives is called. */
    async holdBack(url) {
      let release: () => void;
      const released = new Promise((resolve) => (release = resolve));
      await page.route(url, (route) => released.then(() => route.continue()));
      return release;
    },
  };
}

describeConsole("a decision lands on what was shown", () => {
  test("queues keep their places as others come and go", async () => {
    const { page, apply, start, send } = await open();
    await apply(Object.fromEntries(["a", "b", "c"].map((name) => [name, `tasks: { t: { worker: ${name} } }`])));
    const [first] = [await start("b"), await start("c")];
    await page.goto("/queues");
    const names = page.locator("td strong");
    await expect.poll(() => names.allTextContents(), PATIENT).toEqual(["b", "c"]);
    await send("POST", `/v1/runs/${first}/cancel`);
    await start("a");
    await expect.poll(() => names.allTextContents(), PATIENT).toEqual(["b", "c", "a"]);
    await page.getByRole("row", { name: /^b idle 0/ }).waitFor();
  });

  test("an overwritten workflow is neither started nor deleted, and a retried run is not canceled", async () => {
    const { page, apply, start, send, button, dialog } = await open();
    await send("PUT", "/api/metadata/workflow", [workflow("w")]);
    for (const verb of ["Start", "Delete"]) {
      await page.goto("/flows/w?dialect=conductor");
      await page.getByRole("button", { name: verb }).click();
      await send("PUT", "/api/metadata/workflow", [workflow("w", { description: verb })]);
      await button(verb, dialog).click();
      await dialog.getByText("Someone else has saved").waitFor();
    }
    await apply({ job: "tasks: { a: { worker: q } }" });
    const id = await start("job");
    await page.goto(`/runs/${id}`);
    await button("Cancel…").click();
    await send("POST", `/v1/runs/${id}/resolve`, { task: "a", as: "failed", reason: "checked" });
    await send("POST", `/v1/runs/${id}/retry`);
    await button("Cancel the run").click();
    await dialog.getByText("retried or resumed meanwhile").waitFor();
  });

  test("an approval gets one answer, and a late one is told that it did not count", async () => {
    const { page, inspect, apply, start, send, button, runOf, holdBack } = await open();
    await apply({ ask: 'inputs: { n: { type: integer } }\ntasks: { ask: { approval: "Pay ${{ inputs.n }}?" } }' });
    const ids = [];
    for (const n of [0, 1, 2, 3, 4]) ids.push(await start("ask", { n }));
    const request = (n) => page.getByRole("article", { name: `Pay ${n}?` });
    await page.goto("/approvals");
    const place = await button("Approve", request(3)).boundingBox();
    await button("Approve", request(0)).dblclick({ delay: 150 });
    await request(0).getByText("You approved this.").waitFor();
    await send("POST", `/v1/runs/${ids[1]}/reject`);
    await request(1).getByText("It ended without your answer.").waitFor();

    for (const [n, url] of [
      [2, "/approvals"],
      [4, `/runs/${ids[4]}`],
    ]) {
      if (n === 4) await page.goto(url);
      const release = await holdBack(`**/${ids[n]}/reject`);
      await button("Reject", n === 4 ? page : request(n)).click();
      await send("POST", `/v1/runs/${ids[n]}/approve`);
      release();
      await page
        .getByRole("alert")
        .getByText(/did not count.*Approved by admin/)
        .waitFor();
      await page.getByText("Your answer did not count.", { exact: true }).waitFor();
      if (n === 4) break;
      expect(await button("Approve", request(3)).boundingBox()).toEqual(place);
      await inspect("approvals-ended");
      await button("Dismiss").click();
      await button("Clear the ended").click();
      await request(0).waitFor({ state: "detached" });
    }
    expect((await runOf(ids[3])).status).toBe("running");
  });

  test("a submission stays as it was read, beside another author's", async () => {
    const { server, page, send, button } = await open({ args: ["--approve-definitions"] });
    const keys = {};
    for (const name of ["one", "two"]) keys[name] = (await send("POST", "/v1/keys", { name, roles: ["author"] })).key;
    function submit(author, word) {
      const body = JSON.stringify({ file: "greet.yaml", source: `tasks: { hi: { run: echo ${word} } }\n` });
      return fetch(`${server.url}/v1/flows`, {
        method: "POST",
        headers: { authorization: `Bearer ${keys[author]}` },
        body,
      });
    }
    const request = (word) => page.getByRole("article").filter({ has: page.locator("ins", { hasText: word }) });
    await submit("one", "early");
    await page.goto("/approvals");
    await request("early").waitFor();
    await submit("one", "later");
    await submit("two", "rival");
    await request("early").getByText("Its author submitted again.").waitFor();
    await request("rival").waitFor();
    await button("Approve", request("later")).click();
    await request("rival").getByText("What it replaces has changed.").waitFor();
    await request("rival").getByText("This one may undo it.").waitFor();
    await request("rival").locator("del", { hasText: "later" }).waitFor();
  });

  test("a dialog keeps its target, and nothing goes on unseen", async () => {
    const { server, page, apply, start, send, button, dialog, runOf, holdBack } = await open();
    await apply({
      locked: "tasks: { a: { worker: locked, lock: db } }",
      tidy: "tasks: { a: { worker: idle } }\nfinally: { b: { worker: idle } }",
      many: "tasks: { a: { worker: idle } }",
    });
    const [, next] = [await start("locked"), await start("locked")];
    await page.goto("/queues");
    await button("Break the lock db").click();
    await work(server, "locked");
    await page.locator("td:nth-child(2) > div > a", { hasText: next.slice(-6) }).waitFor();
    await button("Break", dialog).click();
    await dialog.getByText("That holder no longer has the lock").waitFor();
    expect((await send("GET", "/v1/locks"))[0].holders).toMatchObject([{ run: next }]);
    await work(server, "locked");
    await page.getByText('"Break the lock db" was not done.').waitFor();

    await page.goto(`/runs/${await start("tidy")}`);
    await button("Pause").dblclick({ delay: 300 });
    await button("Resume").click();
    await button("Cancel…").click();
    await button("Cancel the run").click();
    await page.getByRole("status", { name: "The run's status" }).getByText("canceling").waitFor();
    await button("Cancel…").click();
    await dialog.getByText("Only Force does more.").waitFor();
    expect([await dialog.getByLabel("Force").isChecked(), await button("Cancel the run").isEnabled()]).toEqual([
      false,
      false,
    ]);

    const ids = await Promise.all(Array.from({ length: 6 }, () => start("many")));
    await page.goto("/runs?flow=many");
    await page.getByLabel("Choose all on this page").check();
    await button("Pause").click();
    const release = await holdBack("**/pause");
    await button("Pause 6 runs").click();
    await button("Stop").waitFor();
    await page.keyboard.press("Escape");
    await page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
    release();
    await dialog.getByRole("heading", { name: "4 runs paused" }).waitFor();
    await dialog.getByRole("heading", { name: "2 left as they were" }).waitFor();
    expect((await Promise.all(ids.map(runOf))).filter(({ status }) => status === "running")).toHaveLength(2);
  });

  test("a retry runs the item or round that was chosen, and says what may follow", async () => {
    const { server, page, apply, start, send, button, dialog, runOf, inspect } = await open();
    await apply({
      nested: `tasks: { outer: ${each(`{ inner: ${each("{ a: { worker: a } }")} }`)}, last: { delay: 1ms } }`,
    });
    const id = await start("nested");
    for (let count = 0; count < 4; count++) await work(server, "a", { status: "FAILED" });
    const { attempts, error } = await runOf(id);
    expect(error).toMatch(/"a" failed$/);
    const at = attempts.findLastIndex(({ task, item }) => task === "a" && item === 0);
    await page.goto(`/runs/${id}?attempt=${at + 1}`);
    await button("Retry this item…").click();
    await dialog.getByRole("definition").filter({ hasText: "last" }).waitFor();
    await inspect("run-retry-item");
    await button("Retry the run").click();
    await dialog.waitFor({ state: "detached" });
    expect((await runOf(id)).attempts.slice(attempts.length)).toMatchObject([{ item: 0, within: attempts[at].within }]);

    const loopOver = [{ name: "b", taskReferenceName: "b" }];
    const loop = { name: "l", taskReferenceName: "l", type: "DO_WHILE", loopCondition: "$.l.iteration < 2", loopOver };
    await send("PUT", "/api/metadata/workflow", [workflow("rounds", { tasks: [loop] })]);
    const looped = await start("rounds");
    for (let count = 0; count < 2; count++) await work(server, "b");
    await page.goto(`/runs/${looped}?attempt=2`);
    await button("Retry from here…").click();
    await button("Retry the run").click();
    await dialog.waitFor({ state: "detached" });
    const { tasks } = await send("GET", `/api/workflow/${looped}`);
    expect(tasks.filter(({ status }) => status === "SCHEDULED")).toMatchObject([{ iteration: 1 }]);
  });

  test("a start form sends what it shows, once", async () => {
    const { page, apply, send, button, dialog, runOf, expectOutage, inspect } = await open();
    const source = (copies) => `
inputs: { who: { type: string }, copies: { type: integer, default: ${copies} }, day: { default: never } }
triggers: { go: { manual: {}, input: { day: "\${{ 'to' + 'day' }}" } } }
tasks: { a: { delay: 1ms } }`;
    await apply({ form: source(2) });
    await page.goto("/flows/form");
    await button("Start").click();
    expect(await dialog.getByLabel("day").inputValue()).toBe("");
    async function refused(name, text) {
      await button("Start", dialog).click();
      await dialog
        .locator(".field", { has: page.getByLabel(name) })
        .getByText(text)
        .waitFor();
    }
    await dialog.getByLabel("who").fill(" ");
    await refused("who", "is required");
    await dialog.getByLabel("who").fill("me");
    await dialog.getByLabel("copies").clear();
    await refused("copies", "must be a whole number");
    await dialog.getByLabel("copies").fill("2");
    await apply({ form: source(9) });
    await button("Start", dialog).click();
    await dialog.getByText("is now 2").waitFor();
    await inspect("flow-start-outdated");
    await button("Show version 2").click();
    await button("Start", dialog).click();
    await page.waitForURL(/runs/);
    expect((await runOf(page.url().slice(-36))).input).toEqual({ who: "me", copies: 2, day: "today" });

    await send("PUT", "/api/metadata/workflow", [workflow("w")]);
    await page.goto("/flows/w");
    await button("Start").click();
    expectOutage();
    await page.route("**/api/workflow?*", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await button("Start", dialog).click();
    await dialog.getByText("The server cannot be reached.").waitFor();
    await button("Start", dialog).dblclick();
    await page.waitForURL(/runs/);
    await expect.poll(() => send("GET", "/v1/runs?flow=w"), PATIENT).toHaveLength(1);
  });
});
