import { expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { openRig } from "../runtime/rig.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";

// A batch steps its cached runs before the database has confirmed them.

const REPORT = { type: "report", attempt: 1, outcome: { status: "succeeded", output: {} } };
const thenPoll = () => ({ queue: "q", lanes: ["open"], count: 1, waitMs: 0, view: ({ run }) => run.head.id });

describeDatabases(["PostgreSQL"], (name) => {
  /** A run that `a` has cached with its first task claimed, and another that waits in the queue. */
  async function open() {
    const url = await newDatabase(name);
    const a = await openRig({ database: await connectTo(url) });
    const b = await openRig({ database: await connectTo(url) });
    const id = await a.start("worker:q worker:other");
    await a.poll("q");
    return { a, b, id, next: await a.start("worker:q") };
  }

  test("a result for a run that has changed is tried again, and its poll claims once", async () => {
    const { a, b, id, next } = await open();
    await b.runtime.send(id, { logs: [{ attempt: 1, at: 0, stream: "baton", text: "Seen" }] });
    const { claimed } = await a.runtime.send(id, { event: REPORT, thenPoll }, (sent) => sent);
    expect([await claimed, a.runtime.contention.repeatedTransactions]).toEqual([[next], 1]);
    expect(await a.journal(next)).toEqual(["start", "claim"]);
  });

  test.each([
    ["at once", 1],
    ["once its run has been loaded", 2_000_000],
  ])("a result that is refused %s claims nothing", async (_, length) => {
    const { a, b, id, next } = await open();
    await b.complete(id, 1, { text: "x".repeat(length) });
    const decide = ({ run }) => {
      if (run.attempt(1).status !== "running") throw new Error("Too late");
      return { event: REPORT, thenPoll };
    };
    await expect(a.runtime.send(id, decide)).rejects.toThrow("Too late");
    expect(await a.poll("q")).toEqual([next]);
  });

  test("a caller that is answered does not see the next batch's change of its run", async () => {
    const { a, id } = await open();
    let canceled: Promise<unknown> | undefined;
    a.beforeCommit = () => {
      canceled ??= a.send(id, { type: "cancel", force: true });
    };
    const { run } = await a.runtime.send(id, { event: REPORT }, (sent) => sent);
    for (let awaits = 0; awaits < 200; awaits++) await null;
    expect(run.head.status).toBe("running");
    expect(await canceled).toBe(true);
  });
});
