import { describe, expect, test } from "vitest";
import { attempt, created, edit, HARD_NAMES, head, idOf, queued, revised } from "../records.ts";

export function describeQueues(subject) {
  const peek = (queue, lane = "open", limit = 99) =>
    subject.store.transaction((transaction) => transaction.peekQueue(queue, lane, limit));
  const runsIn = async (...query) => (await peek(...query)).map(({ run }) => run);

  describe("queues", () => {
    test("higher priority comes first, then older", async () => {
      const run = (number, priority, updatedAt) => created(head(number, { priority }), [queued(1, "q", { updatedAt })]);
      await subject.write(run(1, 0, 100), run(2, 9, 4_000_000_000_000), run(3, 0, 20), run(4, 10, 300));
      expect(await runsIn("q")).toEqual([4, 2, 3, 1].map(idOf));
      expect(await peek("q", "open", 2)).toEqual([
        { run: idOf(4), attempt: 1, lane: "open", priority: 10, queuedAt: 300 },
        { run: idOf(2), attempt: 1, lane: "open", priority: 9, queuedAt: 4_000_000_000_000 },
      ]);
    });

    test("lanes of one name stay apart", async () => {
      await subject.write(
        created(head(1), [queued(1, "q")]),
        created(head(2, { guarded: true }), [queued(1, "q")]),
        created(head(3), [attempt(1, { status: "queued", executor: "q" })]),
      );
      const lanes = await Promise.all(["open", "guarded", "executor"].map((lane) => runsIn("q", lane)));
      expect(lanes).toEqual([[idOf(1)], [idOf(2)], [idOf(3)]]);
    });

    test("those for an executor are read by flow, run and number, from any place", async () => {
      const waiting = (seq) => attempt(seq, { status: "queued", executor: "q" });
      const flows = ["a b", "a", "é".repeat(190), "a"];
      await subject.write(
        ...flows.map((flow, n) => created(head(n, { flow }), [waiting(10), waiting(9), queued(1, "q")])),
      );
      const turns = (after) => subject.store.transaction((transaction) => transaction.peekTurns("q", after, 4));
      const places = async (after) => (await turns(after)).map(({ run, attempt }) => [run, attempt]);
      const of = (...runs) => runs.flatMap((n) => [9, 10].map((seq) => [idOf(n), seq]));
      expect(await places("default\t5000000000\ta\t")).toEqual(of(1, 3));
      expect((await places("default\t5000000000\ta\n")).slice(0, 2)).toEqual(of(0));
    });

    test("an attempt is on its queue exactly while it is queued", async () => {
      let stored = queued(1, "q");
      let version = 1;
      await subject.write(created(head(1), [stored]));
      for (const status of ["running", "queued", "waiting", "queued", "canceling", "succeeded", "failed", "canceled"]) {
        const change = edit(stored, { status });
        await subject.write(revised(head(1), ++version, { attempts: [change] }));
        stored = change.after;
        expect(await runsIn("q"), status).toEqual(status === "queued" ? [idOf(1)] : []);
      }
    });

    test("queues with names that are alike stay apart", async () => {
      await subject.write(...HARD_NAMES.map((name, index) => created(head(index), [queued(1, name)])));
      for (const [index, name] of HARD_NAMES.entries()) expect(await runsIn(name)).toEqual([idOf(index)]);
    });

    test("an attempt is executing while a server holds it", async () => {
      const held = attempt(2, { status: "running", server: "s" });
      await subject.write(created(head(1), [attempt(1, { status: "running", worker: "w" }), held]));
      expect(await subject.store.executingAttempts()).toEqual([{ run: idOf(1), attempt: 2, server: "s" }]);
      await subject.write(revised(head(1), 2, { attempts: [edit(held, { server: undefined })] }));
      expect(await subject.store.executingAttempts()).toEqual([]);
    });
  });

  describe("timers", () => {
    const timer = (number, seq, wakeAt) => ({ run: idOf(number), attempt: seq, wakeAt, flow: "f" });

    test("they can be read from a time, and for or without some runs and flows", async () => {
      const [first, second] = [attempt(1, { wakeAt: 1 }), attempt(1, { wakeAt: 3 })];
      await subject.write(
        created(head(1, { wakeAt: 2 }), [first]),
        created(head(2, { flow: "g", wakeAt: 4 }), [second]),
      );
      const filters = [
        { fromMs: 2 },
        { run: idOf(1) },
        { flow: "g" },
        { exceptRuns: [idOf(1)] },
        { exceptFlows: ["g"] },
      ];
      const times = async (filter) => (await subject.store.nextTimers(9, filter)).map(({ wakeAt }) => wakeAt).join("");
      expect(await Promise.all(filters.map(times))).toEqual(["234", "12", "34", "34", "12"]);
    });

    test("those of runs and attempts come together, earliest first", async () => {
      await subject.write(
        created(head(1, { wakeAt: 30 }), [attempt(1, { wakeAt: 4_000_000_000_000 }), attempt(2)]),
        created(head(2), [attempt(1, { wakeAt: 100 }), attempt(2, { wakeAt: 0 })]),
      );
      const all = [timer(2, 2, 0), timer(1, 0, 30), timer(2, 1, 100), timer(1, 1, 4_000_000_000_000)];
      expect(await subject.store.nextTimers(9)).toEqual(all);
      expect(await subject.store.nextTimers(2)).toEqual(all.slice(0, 2));
    });

    test("a timer moves and ends with its owner", async () => {
      const [run, first] = [head(1, { wakeAt: 10 }), attempt(1, { wakeAt: 20 })];
      await subject.write(created(run, [first]));
      const changes = { head: edit(run, { wakeAt: undefined }), attempts: [edit(first, { wakeAt: 50 })] };
      await subject.write(revised(run, 2, changes));
      expect(await subject.store.nextTimers(9)).toEqual([timer(1, 1, 50)]);
    });
  });
}
