import { expect, test } from "vitest";
import { resultOf, simple } from "../conductor/api.ts";
import { startProxy } from "../store/proxy.ts";
import { reusedDatabase } from "../store/reused-database.ts";
import { describeDatabases, queryAt } from "../support/databases.ts";
import { isAlive, STUBBORN } from "../support/processes.ts";
import { startMember } from "./member.ts";

const stubborn = (grace) => `tasks:\n  a:\n    grace: ${grace}\n    run: |\n      ${STUBBORN}`;
const SOON = { timeout: 30_000 };

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  const emptied = reusedDatabase(name);

  test("cancel reaches a command that another server runs, and so does force", async () => {
    const url = await emptied();
    const runner = await startMember(url);
    await runner.apply("brief", stubborn("100ms"));
    await runner.apply("slow", stubborn("1h"));
    const [brief, slow] = [await runner.start("brief"), await runner.start("slow")];
    const [briefPid, slowPid] = [await runner.childPid(brief), await runner.childPid(slow)];

    const other = await startMember(url);
    for (const id of [slow, brief]) await other.request("POST", `/v1/runs/${id}/cancel`, {});
    expect([(await other.end(brief)).status, isAlive(briefPid)]).toEqual(["canceled", false]);
    expect([(await other.get(`/v1/runs/${slow}`)).status, isAlive(slowPid)]).toEqual(["canceling", true]);
    await other.baton("cancel", slow, "--force");
    expect([(await other.end(slow)).status, isAlive(slowPid)]).toEqual(["canceled", false]);
  });

  test("F25: a dead server's command, timer and message are taken over, and a live one's command is not", async () => {
    const url = await emptied();
    const survivor = await startMember(url);
    await survivor.apply("f", stubborn("100ms"));
    const kept = await survivor.start("f");
    const keptPid = await survivor.childPid(kept);

    const proxy = await startProxy(url);
    const doomed = await startMember(proxy.url);
    // Either may claim a command, so they are started until the doomed server has one.
    const holders = () => queryAt(url, "SELECT DISTINCT server FROM attempts WHERE server IS NOT NULL");
    let [lost, lostPid] = [];
    while ((await holders()).length < 2) {
      lost = await doomed.start("f");
      lostPid = await doomed.childPid(lost);
    }
    await doomed.api.define(["leaf"], { name: "child" });
    const parent = await doomed.api.run([
      simple("call", { type: "SUB_WORKFLOW", subWorkflowParam: { name: "child" } }),
    ]);
    const leaf = await doomed.api.poll("leaf", { timeout: 5000 });
    const waiting = await doomed.api.run([simple("nap", { type: "WAIT", inputParameters: { duration: "5s" } })]);

    // It dies when the child's end is stored, and the parent has not been told.
    proxy.cutAt(["childEnded", parent], "before", { onCut: () => doomed.kill() });
    await Promise.allSettled([doomed.api.update(leaf, "COMPLETED"), doomed.process.ended]);
    expect([proxy.cuts, isAlive(lostPid)]).toEqual([1, true]);

    expect((await survivor.end(parent)).status).toBe("succeeded");
    expect((await survivor.end(waiting)).status).toBe("succeeded");
    const attempt = { cause: "lost", error: expect.stringContaining("outcome is unknown") };
    expect([await survivor.end(lost), isAlive(lostPid)]).toMatchObject([
      { status: "failed", attempts: [attempt] },
      false,
    ]);
    expect([(await survivor.get(`/v1/runs/${kept}`)).status, isAlive(keptPid)]).toEqual(["running", true]);
  });

  test("while the database is away callers get a retryable 503, and the server recovers by itself", async () => {
    const proxy = await startProxy(await emptied());
    const { api, request, end } = await startMember(proxy.url);
    const waiting = await api.run([simple("nap", { type: "WAIT", inputParameters: { duration: "1s" } })]);
    const id = await api.run(["a"]);
    const task = await api.poll("a");
    const health = () => request("GET", "/health").then(({ status, body }) => [status, body.healthy]);
    expect(await health()).toEqual([200, true]);
    const probe = (group) => request("GET", `/actuator/health${group}`, undefined, {});
    const probes = () => Promise.all(["", "/readiness", "/liveness"].map(probe));
    const up = { status: 200, body: { status: "UP" } };
    const down = { status: 503, body: { status: "DOWN", details: { error: expect.stringMatching(/\w/) } } };
    expect(await probes()).toMatchObject([up, up, up]);

    proxy.goDown();
    const replies = await Promise.all([
      api.send("POST", "/workflow", { name: "w" }),
      api.send("POST", "/tasks", resultOf(task, "COMPLETED")),
      api.send("GET", "/tasks/poll/a"),
      api.send("GET", `/workflow/${id}`),
      api.send("GET", "/workflow/search"),
      api.send("GET", "/metadata/workflow"),
    ]);
    for (const reply of replies) expect(reply).toMatchObject({ status: 503, body: { retryable: true } });
    expect((await request("GET", "/v1/runs")).status).toBe(503);
    await expect.poll(health, SOON).toEqual([503, false]);
    expect(await probes()).toMatchObject([down, down, up]);

    proxy.isDown = false;
    await expect.poll(health, SOON).toEqual([200, true]);
    expect(await api.outline(id)).toBe("RUNNING a:IN_PROGRESS");
    await api.update(task, "COMPLETED");
    const script = simple("sum", {
      type: "INLINE",
      inputParameters: { evaluatorType: "graaljs", expression: "1 + 1" },
    });
    for (const run of [id, waiting, await api.run([script])]) expect((await end(run)).status).toBe("succeeded");
  });

  test("a burst of first starts stores their definition once", async () => {
    const proxy = await startProxy(await emptied());
    const { api } = await startMember(proxy.url);
    await api.define(["a"], { description: "a burst" });
    proxy.sent.length = 0;
    await Promise.all(Array.from({ length: 50 }, () => api.start()));
    expect(proxy.sent.filter((packet) => packet.includes("a burst"))).toHaveLength(1);
  });

  test.each(["before", "after"])("a start whose commit is cut %s the database got it makes one run", async (when) => {
    const proxy = await startProxy(await emptied());
    const { api, get } = await startMember(proxy.url);
    const first = await api.run(["a"]);
    proxy.cutAt("COMMIT", when);
    const second = await api.start();
    expect([proxy.cuts, (await get("/v1/runs")).map(({ id }) => id)]).toEqual([1, [second, first]]);
  });
});
