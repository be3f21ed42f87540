import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createConnection } from "mysql2/promise";
import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { sqlExecutor } from "../../src/tasks/sql/executor.ts";
import { ownDatabase } from "../store/own-database.ts";
import { describeDatabases, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { start } from "./context.ts";

describeDatabases(["MySQL", "MariaDB"], (name) => {
  test("behind a balancer, a cancel ends its own connection and no stranger's", async () => {
    const [own, other] = await Promise.all([ownDatabase(name), ownDatabase(name)]);
    const turns = [own, other, other, own];
    const balancer = createServer((client) => {
      const database = connect(Number(new URL(turns.shift() ?? own).port), "127.0.0.1");
      for (const socket of [client, database]) socket.on("error", () => {});
      client.pipe(database).pipe(client);
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void balancer.close());
    await once(balancer, "listening");

    // Connections on both servers count up from 1, so a stranger can be given the id that the task is about to get.
    const open = async (url) => (await createConnection(url)).on("error", () => {});
    let [watcher, stranger] = [await open(own), await open(other)];
    while (stranger.threadId !== watcher.threadId + 1) {
      const isBehind = stranger.threadId <= watcher.threadId;
      await (isBehind ? stranger : watcher).end();
      if (isBehind) stranger = await open(other);
      else watcher = await open(own);
    }
    const url = Object.assign(new URL(own), { port: balancer.address().port }).href;
    const executor = sqlExecutor({ workDir: tempFolder(), limits: DEFAULT_LIMITS });
    const { abort, outcome } = start(executor, { url, query: "SELECT SLEEP(200)" });
    const sleeping = "SELECT id FROM information_schema.processlist WHERE state = 'User sleep'";
    await expect
      .poll(async () => (await watcher.query(sleeping))[0], { timeout: 30_000 })
      .toEqual([{ id: stranger.threadId }]);

    abort.abort();
    expect([await outcome, turns]).toEqual([{ status: "canceled" }, []]);
    await expect.poll(() => queryAt(own, sleeping), { timeout: 30_000 }).toEqual([]);
    expect((await stranger.query("SELECT 1 AS one"))[0]).toEqual([{ one: 1 }]);
  });
});
