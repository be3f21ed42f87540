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

  if (name !== "PostgreSQL") return;
  test("other runs go on while the database stores a large input", async () => {
    const { url, server, runLarge } = await open();
    await server.apply("small", "tasks: { a: { delay: 1ms } }");
    const waiting = `SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'payloads'::regclass
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
    const other = await connectTo(url);
    const { large } = await other.transaction(async (connection) => {
      await connection.query("LOCK TABLE payloads IN EXCLUSIVE MODE");
      const large = runLarge();
      await expect.poll(() => queryAt(url, waiting), { timeout: 8000 }).toHaveLength(1);
      expect((await server.end(await server.start("small"))).status).toBe("succeeded");
      return { large };
    });
    await other.close();
    expect(await large).toEqual({ length: LENGTH });
  });
});
