import { linkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";

const TASKS = {
  folder: "copy: { from: .baton, to: copied }",
  parent: "copy: { from: ., to: copied }",
  log: "copy: { from: .baton/baton.db-wal, to: copied }",
  symbolic: "copy: { from: symbolic, to: copied }",
  hard: "copy: { from: hard, to: copied }",
  over: "copy: { from: log.yaml, to: .baton/baton.db }",
  certificate: 'sql: { url: "postgres://127.0.0.1:1/x?sslmode=verify-full&sslrootcert=hard", query: SELECT 1 }',
  output: 'run: ln -sf "$PWD/hard" "$BATON_OUTPUT"',
};

test("no path in a flow makes the server give up its locks on the store", async () => {
  const flows = { ...TASKS, hint: "run: .baton/baton.db ; no-such-program" };
  const files = Object.fromEntries(
    Object.entries(flows).map(([name, task]) => [`${name}.yaml`, `tasks:\n  a:\n    ${task}`]),
  );
  const server = await startServer({ files, args: ["--flows", "."] });
  const db = join(server.data, "baton.db");
  symlinkSync(db, join(server.cwd, "symbolic"));
  linkSync(db, join(server.cwd, "hard"));
  async function run(flow) {
    const { id } = (await server.request("POST", "/v1/runs", { flow })).body;
    return (await server.request("GET", `/v1/runs/${id}?waitMs=30000`)).body;
  }
  for (const flow of Object.keys(TASKS))
    expect([flow, (await run(flow)).error]).toEqual([flow, expect.stringContaining("belongs to the store")]);
  await run("hint");
  writeFileSync(join(server.cwd, "days.yaml"), "calendars: { days: { file: hard } }\ntasks: { a: { delay: 1s } }");
  await server.process.printed(/hard belongs to the store/);

  // Finding no other user, this would fold the log into the store and delete it.
  const visitor = new Sqlite(db);
  visitor.prepare("SELECT COUNT(*) FROM runs").get();
  visitor.close();
  const { id } = await run("hint");
  await server.restart();
  expect((await server.request("GET", `/v1/runs/${id}`)).body.status).toBe("failed");
});
