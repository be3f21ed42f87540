import { expect, test, vi } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { Transaction } from "../../src/store/transaction.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { OUTAGE, openRig } from "./rig.ts";

/** Keeps the next batch open once it has written, until the test ends it. */
function holdCommit(rig) {
  return new Promise((held) => {
    rig.beforeCommit = () => {
      rig.beforeCommit = undefined;
      return new Promise((resolve, reject) => held({ resolve, reject }));
    };
  });
}

const statuses = async (rig, id) => (await rig.read(id)).attempts.map(({ status }) => status);

test("on SQLite's one connection, a read does not see a batch that then fails", async () => {
  const rig = await openRig();
  const id = await rig.start("worker:a worker:b");
  const held = holdCommit(rig);
  const result = rig.complete(id, 1);
  const end = await held;
  const read = statuses(rig, id);
  end.reject(OUTAGE);
  await expect(result).rejects.toBe(OUTAGE);
  expect(await read).toEqual(["queued"]);
});

test("reads of many runs share one statement", async () => {
  const rig = await openRig();
  const ids = await Promise.all(Array.from({ length: 50 }, () => rig.start("worker:a")));
  const asked = vi.spyOn(rig.store, "runStamps");
  expect((await Promise.all(ids.map(rig.read))).map(({ id }) => id)).toEqual(ids);
  expect(asked).toHaveBeenCalledTimes(1);
});

test("a run stays in memory after its end only if someone has been reading it", async () => {
  const rig = await openRig();
  const ids = [await rig.start("worker:a"), await rig.start("worker:a")];
  await rig.read(ids[0]);
  for (const id of ids) await rig.complete(id, 1);
  const loaded = vi.spyOn(rig.store, "readRun");
  for (const id of ids) expect((await rig.read(id)).status).toBe("succeeded");
  expect(loaded.mock.calls.map(([id]) => id)).toEqual([ids[1]]);
});

test("a called run is read once it has started, however long that takes, unless the store takes no writes", async () => {
  const rig = await openRig();
  const { outbox } = rig.runtime;
  const post = vi.spyOn(outbox, "post").mockReturnValue(undefined);
  await rig.start("call:worker:a");
  const [call] = await rig.store.undeliveredMessages();
  let deliver: (delivery: unknown) => void;
  post.mockReturnValue(new Promise((resolve) => (deliver = resolve)));

  const trouble = vi.spyOn(rig.store.health, "trouble").mockResolvedValue("The database is read-only");
  const refused = expect(rig.read(call.to)).rejects.toThrow("read-only");
  await rig.clock.pass(1000);
  await refused;

  trouble.mockRestore();
  const read = rig.read(call.to);
  await rig.clock.pass(5000);
  post.mockRestore();
  deliver(outbox.post(call));
  expect((await read).status).toBe("running");
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("a read is answered while a batch holds the run, and shows only what is committed", async () => {
    const rig = await openRig({ database: await connectTo(await newDatabase(name)) });
    const id = await rig.start("worker:a worker:b");
    const held = holdCommit(rig);
    const result = rig.complete(id, 1);
    const end = await held;
    expect(await statuses(rig, id)).toEqual(["queued"]);
    end.resolve();
    await result;
    expect(await statuses(rig, id)).toEqual(["succeeded", "queued"]);
  });

  test("a read sees what another server acknowledged before it, and no half of what came later", async () => {
    const rig = await openRig({ database: await connectTo(await newDatabase(name)) });
    const id = await rig.start("worker:a worker:b");
    const [reader, writer] = [rig.runtime, await rig.boot()];
    rig.runtime = writer;
    await rig.complete(id, 1);
    const { readRunsSince } = Transaction.prototype;
    vi.spyOn(Transaction.prototype, "readRunsSince").mockImplementationOnce(function (copies) {
      const { sql } = this;
      let statements = 0;
      const query = async (...given) => {
        if (++statements === 2) await rig.complete(id, 2);
        return sql.query(...given);
      };
      return readRunsSince.call({ ...this, sql: { query } }, copies);
    });
    const outline = ({ run }) => [run.head, ...run.allAttempts()].map(({ status }) => status).join(" ");
    expect(await reader.readRun(id, outline)).toBe("running succeeded queued");
    expect(await reader.readRun(id, outline)).toBe("succeeded succeeded succeeded");
    vi.restoreAllMocks();
  });
});

test("a start that asks for a free lock is answered once it holds it", async () => {
  const rig = await openRig();
  const launch = await rig.runtime.definitions.dialect("chain").launch({ flow: "worker:a", input: {} });
  const start = () => rig.runtime.start({ ...launch, lock: { name: "one", slots: 1 } }, "me", ({ run }) => run.head.id);
  const first = await start();
  expect(await rig.store.lines.holders(["one"])).toMatchObject([{ run: first }]);
  expect((await rig.read(await start())).lock.stage).toBe("wanted");
});
