import { describe, expect, test } from "vitest";
import { Run } from "../../../src/engine/state.ts";
import { parseJson, stringifyJson } from "../../../src/expressions/json.ts";
import { attempt, created, edit, HARD_NAMES, head, idOf, logEntry, queued, revised } from "../records.ts";

const HARD_JSON = String.raw`{"id":9007199254740993,"low":-9223372036854775808,"whole":1.0,"nul\u0000":"a\u0000b","half":"\ud800","text":"–漢😀","__proto__":{"x":1},"X":1,"x":2}`;

export function describeRuns(subject) {
  const list = async (filter) => (await subject.store.listRuns({ limit: 99, ...filter })).map(({ id }) => id);

  describe("runs", () => {
    test("a run reads back as written, with its attempts in order", async () => {
      const run = head(1, { parent: { run: idOf(9), attempt: 3 }, extra: { a: [1] }, createdAt: 4_000_000_000_000 });
      const attempts = Array.from({ length: 12 }, (_, index) => attempt(index + 1, { input: { index } }));
      await subject.write(created(run, attempts.toReversed()), created(head(2), [attempt(1)]));
      expect(await subject.read(1)).toEqual({
        version: 1,
        logCount: 0,
        head: run,
        attempts,
      });
      expect(await subject.read(3)).toBeUndefined();
    });

    test("locking gives the versions of the runs that exist", async () => {
      await subject.write(created(head(1)), created(head(2)), created(head(3)));
      await subject.write(revised(head(2), 2));
      const ids = [idOf(2), idOf(1), idOf(4), "", "x".repeat(5000), "\0", idOf(3).toUpperCase()];
      const versions = await subject.store.transaction((transaction) => transaction.lockRuns(ids));
      expect(Object.fromEntries(versions)).toEqual({
        [idOf(1)]: { version: 1, bytes: expect.any(Number) },
        [idOf(2)]: { version: 2, bytes: expect.any(Number) },
      });
    });

    test("a run is read in pages, whole or from a copy, and large messages and definitions are measured", async () => {
      const output = "x".repeat(20_000);
      const attempts = [1, 2, 3].map((seq) => attempt(seq, { output }));
      const messages = [{ id: "m", to: idOf(1), body: { type: "cancel", reason: output } }];
      await subject.write(created(head(1), attempts, { messages }));
      await subject.write(revised(head(1), 2, { attempts: [edit(attempts[1], { output: 2 })] }));
      async function outputs(copy?) {
        const found = [];
        for await (const page of subject.store.readRunPages(idOf(1), 1000, copy)) found.push(...page.attempts);
        return found.map((read) => read.output);
      }
      expect(await outputs()).toEqual([output, 2, output]);
      expect(await outputs({ version: 1, run: { head: head(1), attempt: () => attempts[1] } })).toEqual([2]);
      await subject.store.transaction(async (transaction) => {
        expect(await transaction.readInboxes([idOf(1)], 9)).toMatchObject({ messages });
        await transaction.addDefinition("d", output);
        expect(await transaction.definitionLength("d")).toBeGreaterThanOrEqual(output.length);
      });
    });

    test("a run keeps its size until a commit gives another", async () => {
      const size = async () => (await subject.store.runStamps([idOf(1)])).get(idOf(1)).bytes;
      await subject.write(created(head(1), [], { bytes: 100 }));
      await subject.write(revised(head(1), 2, { head: edit(head(1), { status: "paused" }) }));
      expect(await size()).toBe(100);
      await subject.write(revised(head(1), 3, { bytes: 200 }));
      expect(await size()).toBe(200);
    });

    test("a reader that is behind gets only the attempts that it missed", async () => {
      await subject.write(created(head(1), [attempt(1), attempt(2)]));
      await subject.write(revised(head(1), 2, { attempts: [edit(attempt(2), { status: "running" })] }));
      await subject.write(revised(head(1), 3, { attempts: [{ before: undefined, after: attempt(3) }] }));
      const missed = async (version) => (await subject.read(1, { version })).attempts.map(({ seq }) => seq);
      expect(await Promise.all([0, 1, 2, 3].map(missed))).toEqual([[1, 2, 3], [2, 3], [3], []]);
      expect(await subject.read(1, { version: 1 })).toMatchObject({
        version: 3,
        attempts: [{ status: "running" }, {}],
      });
    });

    test("forgotten attempts go, with their timers and places in a queue", async () => {
      await subject.write(
        created(head(1), [attempt(1), queued(2, "q", { wakeAt: 5 })]),
        created(head(2), [attempt(2)]),
      );
      await subject.write(revised(head(1), 2, { forgotten: [2, 7] }));
      expect([(await subject.read(1)).attempts, (await subject.read(2)).attempts]).toEqual([
        [attempt(1)],
        [attempt(2)],
      ]);
      expect(await subject.store.nextTimers(9)).toEqual([]);
      expect(await subject.store.transaction((transaction) => transaction.peekQueue("q", "open", 9))).toEqual([]);
    });

    test("a deleted run takes its attempts, journal and logs with it", async () => {
      const rest = { journal: [{ type: "start", at: 1 }], logs: [logEntry("line")] };
      await subject.write(...[1, 2].map((number) => created(head(number), [attempt(1, { wakeAt: 5 })], rest)));
      await subject.store.transaction((transaction) => transaction.deleteRuns([idOf(1), idOf(3)]));
      const left = async (run) => [
        await subject.store.readJournal(run),
        await subject.store.readLogs({ run, after: 0 }),
      ];
      expect([await left(idOf(1)), await left(idOf(2))]).toMatchObject([
        [[], []],
        [rest.journal, rest.logs],
      ]);
      expect(await subject.store.nextTimers(9)).toMatchObject([{ run: idOf(2) }]);
      expect(await list({})).toEqual([idOf(2)]);
    });

    test("a payload that has not changed is kept without being written again", async () => {
      const input = { text: "x".repeat(10_000) };
      const [run, first] = [head(1, { input, vars: input }), attempt(1, { input, output: { a: 1 }, error: "old" })];
      const changes = {
        head: edit(run, { status: "succeeded", output: 7 }),
        attempts: [edit(first, { output: null, error: undefined })],
      };
      await subject.write(created(run, [first]));
      await subject.write(revised(run, 2, changes));
      const news = await subject.read(1);
      expect([news.head, news.attempts]).toEqual([changes.head.after, [changes.attempts[0].after]]);
      // Had it been written again, a reader that has it would be given a new copy.
      const copy = new Run(run);
      copy.apply({ attempts: [first] });
      expect((await subject.read(1, { version: 1, run: copy })).head.input).toBe(input);
    });

    test("a large payload is not read again by a reader that has it, and may shrink or be replaced", async () => {
      const [big, other] = ["x", "y"].map((letter) => ({ text: letter.repeat(10_000) }));
      const [stored, first] = [head(1, { input: big, vars: big }), attempt(1, { input: big, output: big })];
      const run = new Run(stored);
      run.apply({ attempts: [first] });
      const changes = { head: edit(stored, { vars: other }), attempts: [edit(first, { output: 1 })] };
      await subject.write(created(stored, [first]));
      await subject.write(revised(stored, 2, changes));
      const [news, whole] = [await subject.read(1, { version: 1, run }), await subject.read(1)];
      for (const read of [news, whole])
        expect([read.head, read.attempts]).toEqual([changes.head.after, [changes.attempts[0].after]]);
      expect([news, whole].map(({ attempts }) => attempts[0].input === big)).toEqual([true, false]);
      expect(await subject.store.listRuns({ limit: 1 })).toEqual([changes.head.after]);
      const holds = async (field) =>
        (await subject.store.search.attempts({ is: "like", field, parts: ["", "xx", ""] })).total;
      expect([await holds("attempt.input"), await holds("attempt.output")]).toEqual([1, 0]);
    });

    test("a large payload goes with its attempt or run", async () => {
      const [input, output] = ["x", "y"].map((letter) => ({ text: letter.repeat(10_000) }));
      await subject.write(...[1, 2].map((number) => created(head(number, { input }), [attempt(1, { output })])));
      await subject.write(revised(head(1), 2, { forgotten: [1] }));
      await subject.store.transaction((transaction) => transaction.deleteRuns([idOf(2)]));
      expect(await subject.store.sql.query("SELECT run_id, seq FROM payloads")).toEqual([{ run_id: idOf(1), seq: 0 }]);
    });

    test("JSON is lossless in every field that holds it", async () => {
      const value = parseJson(HARD_JSON);
      const run = head(1, { input: value, vars: value, output: value, extra: value });
      const made = attempt(1, { input: value, output: value, state: { value }, handle: value });
      const body = { type: "childEnded", attempt: 1, child: idOf(1), outcome: { status: "succeeded", output: value } };
      await subject.write(created(run, [made], { messages: [{ id: "m", to: idOf(2), body }] }));
      const news = await subject.read(1);
      const [message] = await subject.store.undeliveredMessages();
      const values = [
        ...["input", "vars", "output", "extra"].map((field) => news.head[field]),
        ...news.attempts.flatMap(({ input, output, state, job }) => [input, output, state.value, job.handle]),
        message.body.outcome.output,
      ];
      expect(values.map((read) => stringifyJson(read))).toEqual(Array(9).fill(HARD_JSON));
    });

    test("long and short texts that are written together keep their quotes, backslashes and letters", async () => {
      const inputs = [1, 10_000, 2, 20_000].map((times) => `"'\\?é😀{,}NULL`.repeat(times));
      const attempts = inputs.map((input, index) => attempt(index + 1, { input, state: { input } }));
      await subject.write(created(head(1), attempts));
      expect((await subject.read(1)).attempts).toEqual(attempts);
    });

    test("a payload of ten megabytes fits", async () => {
      const input = "é".repeat(5 * 1024 * 1024);
      await subject.write(created(head(1), [attempt(1, { input })]));
      expect((await subject.read(1)).attempts[0].input === input).toBe(true);
    });

    test("runs are listed newest first, by flow and status, in pages", async () => {
      const fields = [{}, { flow: "g" }, { status: "failed" }, { flow: "g", status: "failed" }];
      await subject.write(...fields.map((given, index) => created(head(index + 1, given))));
      expect(await list({})).toEqual([4, 3, 2, 1].map(idOf));
      expect(await list({ flow: "g" })).toEqual([4, 2].map(idOf));
      expect(await list({ status: "failed" })).toEqual([4, 3].map(idOf));
      expect(await list({ flow: "f", status: "running" })).toEqual([idOf(1)]);
      expect(await list({ before: idOf(4), limit: 2 })).toEqual([3, 2].map(idOf));
    });

    test("flows with names that are alike stay apart", async () => {
      await subject.write(...HARD_NAMES.map((flow, index) => created(head(index, { flow }))));
      for (const [index, flow] of HARD_NAMES.entries()) {
        expect(await subject.store.listRuns({ flow, limit: 9 })).toEqual([head(index, { flow })]);
      }
    });

    test("a run is found by either end of its id, and never by a pattern", async () => {
      await subject.write(created(head(1)), created(head(2)), created(head(3)));
      const find = (text, limit = 9) => subject.store.findRunIds(text, limit);
      expect(await find(idOf(2).slice(0, 13))).toEqual([idOf(2)]);
      expect(await find(idOf(2).slice(-4))).toEqual([idOf(2)]);
      expect(await find("0000", 2)).toEqual([3, 2].map(idOf));
      for (const text of ["", "%", "_", "7000"]) expect(await find(text)).toEqual([]);
    });

    test("the journal is read in order, run by run", async () => {
      const entries = Array.from({ length: 12 }, (_, at) => ({
        type: "wake",
        at,
        by: "\0\ud800",
        crossings: [[1, 0]],
      }));
      await subject.write(created(head(1), [], { journal: entries.slice(0, 2) }));
      await subject.write(created(head(2), [], { journal: [{ type: "start", at: 0 }] }));
      for (const entry of entries.slice(2)) await subject.write(revised(head(1), entry.at, { journal: [entry] }));
      expect(await subject.store.readJournal(idOf(1))).toEqual(entries);
    });

    test("of those who race to lock and delete a message, one gets it", async () => {
      await subject.write(created(head(1), [], { messages: [{ id: "m", to: idOf(2), body: { type: "pause" } }] }));
      const take = async (transaction) => {
        const held = await transaction.lockMessages(["gone", "m"]);
        await new Promise(setImmediate);
        await transaction.deleteMessages(held);
        return held;
      };
      const taken = await Promise.all(Array.from({ length: 4 }, () => subject.store.transaction(take)));
      expect(taken.flat()).toEqual(["m"]);
    });

    test("messages stay, in order, until they are deleted", async () => {
      const [a, b, c] = ["a", "b", "c"].map((id) => ({ id, to: idOf(2), body: { type: "cancel", reason: id } }));
      await subject.write(created(head(1), [], { messages: [c, a, b] }));
      expect(await subject.store.undeliveredMessages()).toEqual([a, b, c]);
      await subject.store.transaction((transaction) => transaction.deleteMessages(["a", "c", "gone"]));
      expect(await subject.store.undeliveredMessages()).toEqual([b]);
    });
  });
}
