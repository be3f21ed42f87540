import { describe, expect, test } from "vitest";
import { openGuarded, workflow } from "../access/rig.ts";

const refusal = (status, text) => ({ status, body: { message: expect.stringContaining(text) } });
const each = (list, tasks, more = "keep_going: true") =>
  `{ each: { in: "\${{ ${list} }}", ${more}, tasks: ${tasks} } }`;

async function serve(source = undefined, options = {}) {
  const app = await openGuarded(options);
  const post = (path, body = {}) => app.request("POST", `/v1/${path}`, body);
  const get = async (path) => (await app.request("GET", `/v1/${path}`)).body;
  if (source) await app.apply("job", source);
  const open = async (id) => (await get(`runs/${id}`)).attempts.filter(({ status }) => status === "queued");
  const end = (id, attempt, as) => post(`runs/${id}/resolve`, { task: attempt.id, as, reason: "checked" });
  /** Ends every task that comes, and gives them. */
  async function endAll(id, as) {
    const ended = [];
    for (let [next] = await open(id); next; [next] = await open(id)) {
      await end(id, next, as);
      ended.push(next);
    }
    return ended;
  }
  return { ...app, post, get, open, end, endAll };
}

describe("a request that names what was seen is refused once that has changed", () => {
  test("an approval, by its attempt", async () => {
    const { start, post, get, clock } = await serve("tasks: { ask: { approval: Go?, timeout: 1m } }");
    const [answered, expired] = [await start("job"), await start("job")];
    const [first, second] = await get("approvals").then((all) =>
      [answered, expired].map(({ id }) => all.find(({ run }) => run === id)),
    );
    const answer = ({ run, attempt }, verb) => post(`runs/${run}/${verb}`, { task: attempt });
    await answer(first, "approve");
    expect(await answer(first, "reject")).toMatchObject(refusal(409, "already ended. Approved by admin."));
    clock.advance(60_000);
    await get(`runs/${expired.id}?waitMs=1000`);
    expect(await answer(second, "approve")).toMatchObject(refusal(409, '"ask" has already ended'));
  });

  test("a lock's holder, also within one run", async () => {
    const { start, post, get, open, end } = await serve(
      `tasks: { all: ${each("[1, 2]", "{ a: { worker: q, lock: db } }", "parallel: 2")} }`,
    );
    const { id } = await start("job");
    const holder = async () => (await get("locks"))[0].holders[0]?.id;
    await expect.poll(holder).toBeDefined();
    const seen = await holder();
    await end(id, (await open(id))[0], "completed");
    await expect.poll(async () => ![seen, undefined].includes(await holder())).toBe(true);
    expect(await post("locks/break", { name: "db", holder: seen })).toMatchObject(refusal(409, "no longer has"));
    expect((await post("locks/break", { name: "db", holder: await holder() })).status).toBe(200);
  });

  test("a flow's version, and a run's end", async () => {
    const { apply, post, get, endAll, clock } = await serve("tasks: { a: { worker: old } }");
    await apply("job", "tasks: { a: { worker: q } }");
    expect(await post("runs", { flow: "job", ifVersion: 1 })).toMatchObject(refusal(409, "is now 2"));
    const { id } = (await post("runs", { flow: "job", ifVersion: 2 })).body;
    await endAll(id, "failed");
    const { endedAt } = await get(`runs/${id}`);
    clock.advance(5);
    expect((await post(`runs/${id}/retry`, { endedAt })).status).toBe(200);
    await endAll(id, "failed");
    expect(await post(`runs/${id}/retry`, { endedAt })).toMatchObject(refusal(409, "retried meanwhile"));
  });

  test("a run that was retried, for a cancel", async () => {
    const { start, post, get, endAll } = await serve("tasks: { a: { worker: q } }");
    const { id, resumedAt } = await start("job");
    await endAll(id, "failed");
    await post(`runs/${id}/retry`);
    expect(await post(`runs/${id}/cancel`, { resumedAt })).toMatchObject(refusal(409, "retried or resumed"));
    expect((await post(`runs/${id}/cancel`, { resumedAt: (await get(`runs/${id}`)).resumedAt })).status).toBe(200);
  });

  test("a trigger's times", async () => {
    const flow = (hour) => `triggers: { daily: { schedule: "0 ${hour} * * *" } }\ntasks: { a: { worker: q } }`;
    const { apply, post, get } = await serve(flow(1), { hasScheduler: true });
    const { when } = await get("triggers/job/daily");
    expect((await post("triggers/job/daily/disable", { when })).status).toBe(200);
    await apply("job", flow(2));
    expect(await post("triggers/job/daily/enable", { when })).toMatchObject(refusal(409, "changed meanwhile"));
  });

  test("a Conductor definition that was overwritten, for a start and a delete", async () => {
    const { request, clock } = await serve();
    await request("POST", "/api/metadata/workflow", workflow("w"));
    const read = async () => (await request("GET", "/api/metadata/workflow/w")).body;
    const { createTime, version } = await read();
    clock.advance(5);
    await request("PUT", "/api/metadata/workflow", [workflow("w")]);
    const decide = async (at) => [
      (await request("POST", `/api/workflow?savedAt=${at}`, { name: "w", version })).status,
      (await request("DELETE", `/api/metadata/workflow/w/${version}?savedAt=${at}`)).status,
    ];
    expect(await decide(createTime)).toEqual([409, 409]);
    expect(await decide((await read()).updateTime)).toEqual([200, 200]);
  });

  test("a secret, a key and an agent", async () => {
    const { request, post, get, clock } = await serve(undefined, { agentLeaseMs: 30_000 });
    async function makeAll() {
      clock.advance(5);
      await request("PUT", "/v1/secrets/token", { value: "tok-4711" });
      await post("keys", { name: "ci", roles: ["viewer"] });
      await post("agent/enrol", { token: (await post("agents/tokens")).body.token, host: "db1" });
      const { createdAt } = (await get("keys")).find(({ name }) => name === "ci");
      const [[{ setAt }], [{ enrolledAt }]] = [await get("secrets"), await get("agents")];
      return async () => [
        (await request("PUT", "/v1/agents/db1/labels", { labels: {}, replaces: {}, enrolledAt })).status,
        (await request("DELETE", `/v1/agents/db1?enrolledAt=${enrolledAt}`)).status,
        (await post("keys/revoke", { name: "ci", createdAt })).status,
        (await request("PUT", "/v1/secrets/token", { value: "tok-0815", setAt })).status,
        (await request("DELETE", `/v1/secrets/token?setAt=${setAt}`)).status,
      ];
    }
    const decide = await makeAll();
    expect(await decide()).toEqual([200, 200, 200, 200, 200]);
    await makeAll();
    expect(await decide()).toEqual([409, 409, 409, 409, 409]);
    const labels = { labels: {}, replaces: { zone: "eu" } };
    expect(await request("PUT", "/v1/agents/db1/labels", labels)).toMatchObject(refusal(409, "have changed"));
  });

  test("a submission, which waits beside another author's", async () => {
    const { apply, as, post, get } = await serve(undefined, { approvesDefinitions: true });
    const [one, two] = [await as("one", "author"), await as("two", "author")];
    const flow = (queue) => `tasks: { a: { worker: ${queue} } }\n`;
    const [first, second] = [await apply("job", flow("x"), one), await apply("job", flow("y"), two)];
    const approve = ({ submission }, overtaken) => post(`submissions/${submission}/approve`, { overtaken });
    expect((await approve(first, 0)).status).toBe(200);
    await apply("job", flow("x"), one);
    expect(await approve(second, 0)).toMatchObject(refusal(409, "has been approved meanwhile"));
    expect(await get(`submissions/${second.submission}`)).toMatchObject({ overtaken: 1, current: flow("x") });
    expect([(await approve(second, 1)).status, await get("submissions")]).toEqual([200, []]);
  });
});

describe("a retry that names an attempt", () => {
  test("runs only its item of a nested each, and a plain retry then runs the rest", async () => {
    const inner = each("[0, 1]", "{ a: { worker: q } }");
    const { start, post, endAll } = await serve(`tasks: { outer: ${each("[0, 1]", `{ inner: ${inner} }`)} }`);
    const { id } = await start("job");
    const failed = await endAll(id, "failed");
    const meant = failed.findLast(({ item }) => item === 0);
    await post(`runs/${id}/retry`, { attempt: meant.id });
    expect(await endAll(id, "completed")).toMatchObject([{ within: meant.within, item: 0 }]);
    expect(await post(`runs/${id}/retry`, { attempt: meant.id })).toMatchObject(refusal(409, "not in a failed item"));
    await post(`runs/${id}/retry`);
    expect(await endAll(id, "completed")).toHaveLength(3);
  });

  test("keeps to its own of two, and is refused where the retry would not come to it", async () => {
    const tolerant = (task) => each("[0]", `{ ${task}: { worker: q } }`, "tolerate: 1");
    const { start, post, endAll, open, end } = await serve(
      `tasks: { one: ${tolerant("a")}, two: ${tolerant("b")}, last: { worker: q } }`,
    );
    async function runTo(as) {
      const { id } = await start("job");
      const ended = [];
      for (const how of ["failed", "failed", as]) {
        ended.push((await open(id))[0]);
        await end(id, ended.at(-1), how);
      }
      return [id, await post(`runs/${id}/retry`, { attempt: ended[1].id }), ended[1].id];
    }
    const [id, , attempt] = await runTo("completed");
    const unnamed = await runTo("completed");
    await endAll(unnamed[0], "failed");
    expect(await post(`runs/${unnamed[0]}/retry`, { item: 0 })).toMatchObject(refusal(400, '"one" and "two"'));
    expect(await endAll(id, "completed")).toMatchObject([{ task: "b" }]);
    const [other, answer] = await runTo("failed");
    expect(answer).toMatchObject(refusal(409, "cannot run again by itself"));
    expect(await post(`runs/${other}/retry`, { attempt })).toMatchObject(refusal(400, "this run's attempts"));
  });

  test("reruns a Conductor loop from its round", async () => {
    const { request, post, endAll } = await serve();
    const simple = (name) => ({ name, taskReferenceName: name });
    const loop = {
      ...simple("loop"),
      type: "DO_WHILE",
      loopCondition: "$.loop.iteration < 3",
      loopOver: [simple("a")],
    };
    const workflowDef = workflow("w", { tasks: [loop, simple("z")] });
    const { text: id } = await request("POST", "/api/workflow", { name: "w", workflowDef });
    const { id: attempt } = (await endAll(id, "completed"))[1];
    expect((await post(`runs/${id}/retry`, { attempt, dryRun: true })).body.mayFollow).toEqual(["z"]);
    await post(`runs/${id}/retry`, { attempt });
    expect((await endAll(id, "completed")).map(({ task }) => task[0])).toEqual(["a", "a", "z"]);
  });
});

test("a retry's dry run lists all that can run", async () => {
  const all = each("[0, 1, 2, 3]", "{ a: { worker: q }, b: { worker: q } }", "parallel: 1, keep_going: true");
  const { start, post, endAll } = await serve(
    `tasks: { first: { set: { n: 1 } }, all: ${all}, last: { worker: q } }\nvars: { n: 0 }\nfinally: { tidy: { worker: q } }`,
  );
  const { id } = await start("job");
  await endAll(id, "failed");
  expect((await post(`runs/${id}/retry`, { dryRun: true })).body).toMatchObject({
    runs: [{ task: "all" }, { task: "a", item: 0 }],
    moreItems: [{ task: "all", count: 3 }],
    mayFollow: ["b", "last", "tidy"],
  });
  await post(`runs/${id}/retry`);
  expect((await endAll(id, "completed")).map(({ task }) => task).join(" ")).toBe("a b a b a b a b last tidy");
});
