import { expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startMember } from "./member.ts";

const LARGE = `
inputs: { text: {} }
tasks: { a: { script: "return 1", lock: one } }
outputs: { length: "\${{ inputs.text.length }}" }`;
const LENGTH = 2_000_000;

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  async function open() {
    const url = await newDatabase(name);
    const server = await startMember(url);
    await server.apply("large", LARGE);
    async function runLarge() {
      const started = await server.request("POST", "/v1/runs", { flow: "large", input: { text: "x".repeat(LENGTH) } });
      expect(started.status, started.body.message).toBeLessThan(300);
      return (await server.end(started.body.id)).output;
    }
    return { url, server, runLarge };
  }

  test("large starts that come together all get their lock and their executor", async () => {
    const { runLarge } = await open();
    expect(await Promise.all([runLarge(), runLarge(), runLarge()])).toEqual(Array(3).fill({ length: LENGTH }));
  });

  test("a flood of forced cancels ends every called run", async () => {
    const server = await startMember(await newDatabase(name));
    const items = Array(300).fill(0);
    await server.apply("child", "triggers: { called: { workflow: {} } }\ntasks: { rest: { delay: 1h } }");
    const all = { each: { in: items, parallel: true, tasks: { one: { call: "child" } } } };
    await server.apply("caller", JSON.stringify({ tasks: { all } }));
    const count = async (status) => (await server.get(`/v1/runs/count?flow=child&status=${status}`)).total;
    const id = await server.start("caller");
    await expect.poll(() => count("running"), { timeout: 30_000 }).toBe(items.length);
    await server.request("POST", `/v1/runs/${id}/cancel`, { force: true });
    await expect.poll(() => count("canceled"), { timeout: 30_000 }).toBe(items.length);
    expect((await server.end(id)).status).toBe("canceled");
  });

  /** Claims the first of two tasks, and gives what reports a large output and asks for the second. */
  async function firstOfTwo(server) {
    await server.apply("two", "tasks: { a: { worker: q }, b: { worker: q } }");
    const run = await server.start("two");
    const [{ attempt, claim }] = (await server.request("POST", "/v1/work", { queue: "q" })).body.tasks;
    const output = { text: "x".repeat(LENGTH) };
    return {
      async own() {
        const results = [{ attempt, claim, status: "succeeded", output }];
        return (await server.request("POST", "/v1/work", { queue: "q", results })).body.tasks[0]?.task;
      },
      async conductor() {
        const result = { taskId: attempt, workflowInstanceId: run, status: "COMPLETED", outputData: output };
        return (await server.request("POST", "/api/tasks/update-v2", result)).body.referenceTaskName;
      },
    };
  }

  test.each(["own", "conductor"])(
    "a large result on the %s API is answered with the task that it queued",
    async (api) => {
      const { server } = await open();
      expect(await (await firstOfTwo(server))[api]()).toBe("b");
    },
  );

  test("a wide claim that is cut short for another flow's sake loses no task", async () => {
    const { server } = await open();
    const items = JSON.stringify([...Array(400).keys()]);
    await server.apply(
      "wide",
      `tasks: { all: { each: { in: ${items}, parallel: true, tasks: { a: { worker: q } } } } }`,
    );
    await server.apply("small", "tasks: { a: { delay: 1h } }");
    const claim = async () => (await server.request("POST", "/v1/work", { queue: "q", count: 1000 })).body.tasks;
    const run = await server.start("wide");
    await expect.poll(async () => (await server.get(`/v1/runs/${run}`)).attempts.length).toBe(401);
    await server.start("small");
    const parts = [await claim(), await claim()];
    expect(new Set(parts.flat().map(({ attempt }) => attempt)).size).toBe(400);
    expect(parts.flat()).toHaveLength(400);
  });

  if (name !== "PostgreSQL") return;
  /** Does `meanwhile` while the database cannot finish what `storeLarge` has begun. Gives what that gave. */
  async function whileStoring(url, storeLarge, meanwhile) {
    const waiting = `SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'payloads'::regclass
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
    const other = await connectTo(url);
    const { large } = await other.transaction(async (connection) => {
      await connection.query("LOCK TABLE payloads IN EXCLUSIVE MODE");
      const large = storeLarge();
      await expect.poll(() => queryAt(url, waiting), { timeout: 8000 }).toHaveLength(1);
      await meanwhile();
      return { large };
    });
    await other.close();
    return large;
  }

  test.each(["input", "own", "conductor"])("other runs go on while the database stores a payload: %s", async (kind) => {
    const { url, server, runLarge } = await open();
    await server.apply("small", "tasks: { a: { delay: 1ms } }");
    const storeLarge = kind === "input" ? runLarge : (await firstOfTwo(server))[kind];
    const runSmall = async () => expect((await server.end(await server.start("small"))).status).toBe("succeeded");
    expect(await whileStoring(url, storeLarge, runSmall)).toEqual(kind === "input" ? { length: LENGTH } : "b");
  });

  test("a large result that waits for another is not overtaken by its timeout", async () => {
    const { url, server, runLarge } = await open();
    await server.apply("timed", "tasks: { a: { worker: q, timeout: 3s } }");
    await server.apply("longer", "tasks: { a: { delay: 3100ms } }");
    let answer: Promise<{ body: { results: object[] } }>;
    await whileStoring(url, runLarge, async () => {
      await server.start("timed");
      const [{ attempt, claim }] = (await server.request("POST", "/v1/work", { queue: "q" })).body.tasks;
      const results = [{ attempt, claim, status: "succeeded", output: { text: "x".repeat(LENGTH) } }];
      answer = server.request("POST", "/v1/work", { results });
      await server.end(await server.start("longer"));
    });
    expect((await answer).body.results).toMatchObject([{ fate: "stored" }]);
  });
});
