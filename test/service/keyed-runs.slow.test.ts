import { expect, test } from "vitest";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { keyedRunsOn, serveOrders } from "./keyed-runs.ts";

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  keyedRunsOn(() => newDatabase(name));

  test("two servers that start and retry at once let one run go", async () => {
    const db = await newDatabase(name);
    const [one, two] = [await serveOrders(db), await serveOrders(db)];
    const keys = Array.from({ length: 10 }, (_, n) => n);
    const started = await Promise.all(keys.map((n) => Promise.all([one.order(n), two.order(n)])));
    for (const [first, second] of started) expect(second.body.id).toBe(first.body.id ?? "a run");
    await Promise.all(keys.map((n) => two.act(`order/${n}`, "cancel")));
    const raced = await Promise.all(
      keys.map((n) => Promise.all([one.act(started[n][0].body.id, "retry"), two.order(n, "south")])),
    );
    for (const answers of raced) expect(answers.filter(({ status }) => status === 409)).toHaveLength(1);
    expect(await one.ids("status=running")).toHaveLength(keys.length);
  });
});
