import { expect } from "vitest";
import { eventually, type Story } from "../site.ts";

/** Too long for a row of its own, with what a careless reader or writer would change. */
const AWKWARD = `{"id":9007199254740993,"price":1.0,"__proto__":{"a":1},"text":"\\u0000 é 😀 \\ud800 ${"x".repeat(9000)}"}`;

const succeeded = (output = {}) => ({ status: "succeeded", output });

export const FLOWS: Record<string, Story> = {
  async "a run that has ended keeps its payloads and log, and runs again from a task"(site) {
    await site.save(
      "ended",
      `
inputs: { data: { type: object } }
vars: { kept: null }
tasks:
  keep: { set: { kept: "\${{ inputs.data }}" } }
  talk: { run: "echo out; echo err >&2; seq 20000" }
  count: { script: "return { length: inputs.data.text.length }" }
  query: { sql: { url: "sqlite:${site.cwd}/shop.db", query: SELECT 7 AS n } }
outputs: { data: "\${{ vars.kept }}", n: "\${{ tasks.query.output.rows[0].n }}" }`,
    );
    const run = site.follow((await site.post("/v1/runs", `{"flow":"ended","input":{"data":${AWKWARD}}}`)).id);
    expect(await run.ended()).toMatchObject(succeeded({ n: 7 }));
    return async () => {
      await run.act("retry", { from: "count" });
      expect(await run.ended()).toMatchObject(succeeded({ n: 7 }));
      expect((await site.server.request("GET", `/v1/runs/${run.id}/data`)).text).toContain(`{"data":${AWKWARD},"n":7}`);
    };
  },

  async "a claimed task is answered, a queued one claimed, and each run keeps its version"(site) {
    const source = (n: number) =>
      `tasks: { pack: { worker: { queue: pack, input: { n: ${n} } } } }\noutputs: { n: ${n}, box: "\${{ tasks.pack.output.box }}" }`;
    const claimed = await site.start("packing", source(1));
    const task = await site.claim("pack");
    await site.post(`/api/tasks/${task.taskId}/log`, "halfway");
    const queued = await site.start("packing", source(2));
    await site.save("packing", source(3));
    return async () => {
      await site.answer(task, { box: "a" });
      expect(await site.work("pack", { box: "b" })).toEqual({ n: 2 });
      expect(await claimed.ended()).toMatchObject(succeeded({ n: 1, box: "a" }));
      expect(await queued.ended()).toMatchObject(succeeded({ n: 2, box: "b" }));
      expect(await site.save("packing", source(3))).toMatchObject({ version: 3, changed: false });
    };
  },

  async "an approval and a signal are answered, and an early signal was kept"(site) {
    const run = await site.start(
      "asking",
      `
timeout: 30d
tasks:
  ask: { approval: { prompt: Ship?, fields: { percent: { type: integer, default: 10 } } }, timeout: 7d, warn_after: 1ms }
  early: { signal: early }
outputs: { percent: "\${{ tasks.ask.output.fields.percent }}", early: "\${{ tasks.early.output }}" }`,
    );
    await run.act("signal", { name: "early", data: { n: 1 } });
    await eventually(async () => (await run.reached("ask")).lateAt);
    const paying = await site.start("paying", "tasks: { paid: { signal: paid } }");
    return async () => {
      await run.act("approve", { fields: { percent: 50 } });
      await paying.act("signal", { name: "paid" });
      expect(await run.ended()).toMatchObject(succeeded({ percent: 50, early: { n: 1 } }));
      expect(await paying.ended()).toMatchObject(succeeded());
    };
  },

  async "a long delay and a retry's wait can be ended by hand"(site) {
    const sleeping = await site.start("sleeping", "tasks: { nap: { delay: 30d }, then: { run: 'true' } }");
    const failing = await site.start("failing", "tasks: { try: { run: exit 3, retry: { attempts: 2, delay: 30d } } }");
    await failing.reached("try", "waiting");
    return async () => {
      await sleeping.act("resolve", { task: "nap", as: "skipped", reason: "Enough" });
      await failing.act("cancel");
      expect(await sleeping.ended()).toMatchObject(succeeded());
      expect(await failing.ended()).toMatchObject({ status: "canceled" });
    };
  },

  async "a split, an each, a group and a call go on from the middle"(site) {
    await site.save(
      "inner",
      `triggers: { called: { workflow: {} } }\ntasks: { w: { worker: inner } }\noutputs: { v: "\${{ tasks.w.output.v }}" }`,
    );
    const run = await site.start(
      "nested",
      `
tasks:
  fan: { split: {} }
  quick: { script: return 1 }
  items: { each: { in: [a, b, c, d], parallel: 2, tasks: { one: { worker: { queue: item, input: { item: "\${{ item }}" } } } } } }
  both: { group: { tasks: { first: { script: return 2 }, second: { call: inner } } } }
  all: { join: fan }
edges: [fan -> quick -> all, fan -> items -> all, fan -> both -> all]
outputs: { all: "\${{ tasks.all.output }}" }`,
    );
    await site.work("item", { n: 0 });
    const inner = await site.claim("inner");
    await run.reached("quick", "succeeded");
    return async () => {
      for (const [n, item] of ["b", "c", "d"].entries())
        expect(await site.work("item", { n: n + 1 })).toEqual({ item });
      await site.answer(inner, { v: 3 });
      const items = [0, 1, 2, 3].map((n) => ({ n }));
      expect(await run.ended()).toMatchObject(succeeded({ all: { quick: 1, items, both: { v: 3 } } }));
    };
  },

  async "a cycle keeps its variables, and a paused run goes on"(site) {
    const run = await site.start(
      "cycling",
      `
vars: { rounds: 0 }
tasks: { turn: { worker: turn } }
edges: [{ from: turn, if: vars.rounds < 2, to: turn, set: { rounds: vars.rounds + 1 } }]
outputs: { rounds: "\${{ vars.rounds }}" }`,
    );
    await site.work("turn");
    const task = await site.claim("turn");
    await run.act("pause");
    await site.answer(task);
    return async () => {
      await run.act("resume");
      await site.work("turn");
      expect(await run.ended()).toMatchObject(succeeded({ rounds: 2 }));
    };
  },

  async "a canceled run ends its cleanup"(site) {
    const run = await site.start(
      "cleaning",
      "tasks: { hold: { signal: never, finally: { sweep: { worker: sweep } } } }",
    );
    await run.act("cancel", { reason: "Not today" });
    await run.reached("sweep", "queued");
    return async () => {
      await site.work("sweep");
      expect(await run.ended()).toMatchObject({ status: "canceled", error: "Not today" });
    };
  },

  async "locks keep their holders and their lines"(site) {
    await site.save("run_lock", "lock: whole\ntasks: { w: { worker: locked } }");
    await site.save("task_lock", "tasks: { w: { worker: locked, lock: part } }");
    const lines = [];
    for (const flow of ["run_lock", "task_lock"]) lines.push([await site.start(flow), await site.start(flow)]);
    for (const [holder] of lines) await holder.reached("w", "queued");
    return async () => {
      for (const turn of [0, 1]) {
        const tasks = await site.get("/api/tasks/poll/batch/locked?count=4");
        expect(tasks.map((task) => task.workflowInstanceId).sort()).toEqual(lines.map((line) => line[turn].id));
        for (const task of tasks) await site.answer(task);
        if (turn === 0) for (const [, next] of lines) await next.reached("w", "queued");
      }
    };
  },

  async "a failed run is retried where it stopped"(site) {
    const run = await site.start("stopped", "tasks: { first: { run: 'true' }, second: { worker: flaky } }");
    await site.work("flaky", {}, "FAILED");
    await run.ended();
    await run.act("retry");
    await site.work("flaky", {}, "FAILED");
    expect(await run.ended()).toMatchObject({ status: "failed" });
    return async () => {
      await run.act("retry");
      await site.work("flaky");
      expect(await run.ended()).toMatchObject(succeeded());
      expect(await run.attempts("first")).toHaveLength(1);
    };
  },

  async "only the failed item of an each is retried"(site) {
    const run = await site.start(
      "chunks",
      "tasks: { all: { each: { in: [1, 2, 3], keep_going: true, tasks: { chunk: { worker: chunk } } } } }",
    );
    for (const status of ["COMPLETED", "FAILED", "COMPLETED"]) await site.work("chunk", {}, status);
    expect(await run.ended()).toMatchObject({ status: "failed" });
    return async () => {
      await run.act("retry", { failedItems: true });
      await site.work("chunk");
      expect(await run.ended()).toMatchObject(succeeded());
      expect((await run.attempts("chunk")).map(({ item }) => item)).toEqual([0, 1, 2, 1]);
    };
  },

  async "a start's key still gives its run"(site) {
    const source = "inputs: { order: { type: string }, n: { default: 1 } }\ntasks: { t: { script: return 1 } }";
    const request = { once: "A17", input: { order: "A17" } };
    const run = await site.start("keyed", source, request);
    await run.ended();
    return async () => expect((await site.start("keyed", undefined, request)).id).toBe(run.id);
  },

  async "a paused queue stays paused"(site) {
    await site.post("/v1/queues/pause", { name: "shut" });
    const run = await site.start("shut_out", "tasks: { w: { worker: shut } }");
    return async () => {
      expect(await site.get("/api/tasks/poll/batch/shut?timeout=1")).toEqual([]);
      await site.post("/v1/queues/resume", { name: "shut" });
      await site.work("shut");
      expect(await run.ended()).toMatchObject(succeeded());
    };
  },
};
