import { expect, test } from "vitest";
import { pathOf, serveJob } from "./job.ts";

async function serveRestore(changes, answers) {
  const job = await serveJob("restore", changes);
  const [api] = await job.node("api.js", "0", ...answers).printed(/http:\S+(?=\n)/);
  return { ...job, id: await job.start({ api }) };
}

test("polling gets past 429, HTML and a hang, and an operator sees each answer and checks now", async () => {
  const quick = { "timeout: 10s\n    retry": "timeout: 1s\n    retry", "delay: 1s": "delay: 1ms" };
  const { id, baton, reached, ended } = await serveRestore(quick, ["429", "html", "hang", "ready"]);
  await reached(id, "wait");
  const [why, last] = await Promise.all([baton("why", id), baton("show", id, "check")]);
  expect(why).toMatch(
    /"wait" waits for the signal "check_now"; deadline .* The run's deadline is .*in 5 hours 59 minutes/,
  );
  expect(why).toContain('was false, with tasks.check.output.body.state = undefined (body is "<h1>Back soon</h1>")');
  expect(last).toContain('"body": "<h1>Back soon</h1>"');
  await baton("signal", id, "check_now");
  const run = await ended(id);
  expect([run.status, pathOf(run)]).toEqual(["succeeded", "request check check wait check check announce"]);
});

test("a wait that fell due in an outage ends once", async () => {
  const { id, server, reached, eventually, ended } = await serveRestore({ "timeout: 30s": "timeout: 2s" }, [
    "busy",
    "ready",
  ]);
  const { startedAt } = await reached(id, "wait");
  await server.kill();
  await eventually(async () => Date.now() > Date.parse(startedAt) + 2500);
  await server.restart();
  expect(pathOf(await ended(id))).toBe("request check wait check announce");
});

test("a cycle that spins stops at its cap, and is shown in a few lines", async () => {
  const spinning = { "timeout: 30s": "timeout: 1ms", "max_visits: 1000": "max_visits: 30" };
  const { id, baton, ended } = await serveRestore(spinning, ["busy"]);
  expect(await ended(id)).toMatchObject({ status: "failed", error: expect.stringContaining("30") });
  const shown = await baton("show", id);
  expect(shown).toMatch(/\nwait .*\n53 more\nwait /);
  expect(shown.match(/^check /gm)).toHaveLength(4);
});
