import { expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startMember } from "./member.ts";

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("a run that another server holds keeps no other run waiting", async () => {
    const url = await newDatabase(name);
    const server = await startMember(url);
    await server.apply("nap", "tasks: { a: { delay: 1s, lock: 'one-${{ run.id }}' } }");
    const held = await server.start("nap");
    const other = await connectTo(url);
    await other.transaction(async (connection) => {
      await connection.query("SELECT id FROM runs WHERE id = ? FOR UPDATE", held);
      expect((await server.end(await server.start("nap"))).status).toBe("succeeded");

      expect((await server.request("GET", `/v1/runs/${held}`)).body.status).toBe("running");

      // Only this request waits for the lock timeout, and fails alone.
      const [refused, started] = await Promise.all([
        server.request("POST", `/v1/runs/${held}/pause`, {}),
        server.start("nap"),
      ]);
      expect([refused.status, refused.body.message]).toEqual([503, expect.stringContaining("is holding the run")]);
      expect((await server.end(started)).status).toBe("succeeded");
    });
    await other.close();
    expect((await server.end(held)).status).toBe("succeeded");
    expect(await queryAt(url, "SELECT name FROM limits WHERE name LIKE '%one-%'")).toEqual([]);

    for (const route of ["logs", "journal", "why"])
      expect((await server.request("GET", `/v1/runs/${"%00".repeat(36)}/${route}`)).status).toBe(404);
  });
});
