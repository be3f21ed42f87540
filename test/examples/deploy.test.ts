import { expect, test } from "vitest";
import { pathOf, serveJob } from "./job.ts";

async function serveDeploy(changes?) {
  const job = await serveJob("deploy", changes, { BATON_SECRET_DEPLOY: "swordfish" });
  await job.server.request("PUT", "/v1/secrets/registry_token", { value: "tok-4711" });
  return { ...job, push: async (...args) => (await job.node("push.js", ...args).ended).stdout.trim() };
}

test("one delivery, one answer and one holder count, and a waiting run keeps its version", async () => {
  const { server, baton, push, edit, get, eventually, reached, ended } = await serveDeploy();
  const [id, again, broken] = await Promise.all([push("abc", "d1"), push("abc", "d1"), push("def-canary-rollback")]);
  expect(again).toBe(id);
  await Promise.all([reached(id, "sign_off"), reached(broken, "sign_off")]);
  edit({ "delay: 10m": "delay: 1ms" });
  await eventually(async () => (await get("/v1/flows/deploy")).version === 2);
  const [inbox, kept, latest] = await Promise.all([
    baton("approvals"),
    baton("show", id, "--source"),
    baton("flows", "deploy"),
  ]);
  expect(inbox).toContain("Ship abc to production?");
  expect(kept).toBe(latest.replace("delay: 1ms", "delay: 10m"));

  await baton("reject", id, "--field", "changes=true", "--comment", "Fix the title");
  await reached(id, "sign_off");
  const answers = await Promise.all([server.baton("approve", id), server.baton("approve", id)]);
  expect(answers.map(({ code, stderr }) => [code, stderr]).sort()).toEqual([
    [0, ""],
    [1, 'The approval "sign_off" has already ended. Approved by admin.\n'],
  ]);
  await reached(id, "soak");
  await baton("approve", broken);
  expect(await baton("locks")).toMatch(new RegExp(`holds +${id}.*\\n.*waits 1 +${broken}`));

  await baton("locks", "break", "deploy-production", "--reason", "Urgent");
  expect(pathOf(await ended(broken))).toBe("build staging tests sign_off release canary undo");
  const [why, history] = await Promise.all([baton("why", broken), baton("history", id)]);
  expect(why).toMatch(/^deploy failed at "undo": The command exited.* Before that, "canary" failed/);
  expect(history).toMatch(
    /trigger push +started\n.*rejected sign_off +Fix the title\n.*approved.*\n.*unlocked release +Urgent$/,
  );
});

test("a release manager other than the pusher approves, and the token that a script echoes is masked", async () => {
  const { server, push, reached, ended, get } = await serveDeploy({ "delay: 10m": "delay: 1ms" });
  const id = await push("abc");
  await reached(id, "sign_off");
  const refusals = [];
  for (const [name, ...roles] of [["on-call"], ["dev", "release_manager"], ["manager", "release_manager"]]) {
    const { key } = (await server.request("POST", "/v1/keys", { name, roles: ["operator", ...roles] })).body;
    const headers = { authorization: `Bearer ${key}` };
    refusals.push(
      (await (await fetch(`${server.url}/v1/runs/${id}/approve`, { method: "POST", headers })).json()).message,
    );
  }
  expect(refusals).toEqual([
    expect.stringContaining("on-call lacks it"),
    expect.stringContaining("dev asked for this"),
    undefined,
  ]);
  expect((await ended(id)).status).toBe("succeeded");
  expect((await get(`/v1/runs/${id}/logs`)).entries.at(-1).text).toBe("rollout abc with the token ***\n");
});

test("an approval that expires while the server is down is no yes, and CI can tell endings apart", async () => {
  const { server, push, reached, get, eventually } = await serveDeploy({ "timeout: 4h": "timeout: 3s" });
  const id = await push("abc");
  await reached(id, "sign_off");
  const [{ expiresAt }] = await get("/v1/approvals");
  await server.kill();
  await eventually(async () => Date.now() > Date.parse(expiresAt));
  await server.restart();
  const rollBack = (input) =>
    server.baton("start", "deploy", "--trigger", "rollback", "--wait", "-y", "--input", input);
  const [late, ...endings] = await Promise.all([
    server.baton("approve", id),
    ...["commit=abc", "commit=abc-rollback", "environment=moon"].map(rollBack),
  ]);
  expect(late).toMatchObject({ code: 1, stderr: expect.stringContaining("Timed out after 3s") });
  expect(endings.map(({ code }) => code)).toEqual([0, 1, 2]);
});
