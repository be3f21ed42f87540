import { describe, expect, test } from "vitest";
import { Run } from "../../../src/engine/state.ts";
import { stringifyJson } from "../../../src/expressions/json.ts";
import { attempt, created, edit, head, idOf, revised } from "../records.ts";

const large = (letter) => ({ text: letter.repeat(10_000), n: 1 });

export function describePayloads(subject) {
  const bodies = async () => (await subject.store.sql.query("SELECT body FROM payloads")).map(({ body }) => body);
  /** The letter of each large payload that is stored as plain text. */
  const letters = async () =>
    (await bodies())
      .map((body) => /(\w)\1{99}/.exec(body)?.[1])
      .sort()
      .join("");

  /** A run whose input went to its first attempt, and that one's output to the second. */
  async function chain() {
    const run = head(1, { input: large("a") });
    const waiting = attempt(1, { input: large("a") });
    const [first, second] = [edit(waiting, { output: large("b") }), attempt(2, { input: large("b") })];
    await subject.write(created(run, [waiting]));
    await subject.write(revised(run, 2, { attempts: [{ before: undefined, after: second }, first] }));
    return { run, waiting, first: first.after, second };
  }

  async function expectStored(run, attempts) {
    expect(await subject.read(1)).toMatchObject({ head: { input: run.input }, attempts });
  }

  describe("a large payload that is passed on", () => {
    test("is stored once, and is read and found in both places", async () => {
      const { run, waiting, first, second } = await chain();
      expect(await letters()).toBe("ab");
      await expectStored(run, [first, second]);
      expect(await subject.store.listRuns({ limit: 1 })).toEqual([run]);
      const holds = async (field) =>
        (await subject.store.search.attempts({ is: "like", field, parts: ["", "bbb", ""] })).total;
      expect([await holds("attempt.input"), await holds("attempt.output")]).toEqual([1, 1]);

      const copy = new Run(run);
      copy.apply({ attempts: [waiting] });
      const { attempts } = await subject.read(1, { version: 1, run: copy });
      expect(attempts).toEqual([first, second]);
      expect(attempts[0].input).toBe(waiting.input);
    });

    test("counts towards a page in both places", async () => {
      await chain();
      const sizes = [];
      for await (const { attempts } of subject.store.readRunPages(idOf(1), 15_000)) sizes.push(attempts.length);
      expect(sizes).toEqual([0, 1, 1]);
    });

    test("may change in either place, or in both", async () => {
      const { run, first, second } = await chain();
      const [newInput, newOutput] = [edit(run, { input: large("c") }), edit(first, { output: large("d") })];
      await subject.write(revised(run, 3, { head: newInput, attempts: [newOutput] }));
      await expectStored(newInput.after, [newOutput.after, second]);
      const both = [edit(newOutput.after, { output: large("e") }), edit(second, { input: large("e") })];
      await subject.write(revised(newInput.after, 4, { attempts: both }));
      const later = edit(both[1].after, { input: large("f") });
      await subject.write(revised(newInput.after, 5, { attempts: [later] }));
      await expectStored(newInput.after, [both[0].after, later.after]);
    });

    test.each([
      [1, 2],
      [2, 1],
    ])("stays when attempt %i is forgotten, and goes with attempt %i", async (gone, left) => {
      const { run, first, second } = await chain();
      await subject.write(revised(run, 3, { forgotten: [gone] }));
      await expectStored(run, [left === 1 ? first : second]);
      await subject.write(revised(run, 4, { forgotten: [left] }));
      expect(await letters()).toBe("a");
      await subject.store.transaction((transaction) => transaction.deleteRuns([run.id]));
      expect(await bodies()).toEqual([]);
    });

    test("keeps the order of its keys in each place", async () => {
      const [output, input] = [large("a"), { n: 1, text: large("a").text }];
      await subject.write(created(head(1), [attempt(1, { output }), attempt(2, { input })]));
      const [first, second] = (await subject.read(1)).attempts;
      expect(stringifyJson([first.output, second.input])).toBe(stringifyJson([output, input]));
    });

    test("leaves no plain text once it is sealed anew", async () => {
      subject.store.keyring.keys.set("00".repeat(8), Buffer.alloc(32));
      const { run, first, second } = await chain();
      const changed = edit(second, { input: {} });
      await subject.write(revised(run, 3, { attempts: [changed] }));
      const masked = { ...run, masks: ["a", "b"].map((letter) => letter.repeat(20)) };
      await subject.write(created(masked, [first], { version: 4 }));
      expect(await letters()).toBe("");
      await expectStored(run, [first, changed.after]);
    });

    test("leaves no plain text once it is sealed anew, if it was stored twice", async () => {
      subject.store.keyring.keys.set("00".repeat(8), Buffer.alloc(32));
      const run = head(1, { input: large("x"), vars: large("y"), output: large("z") });
      const first = attempt(1, { output: large("a") });
      const other = attempt(3, { input: large("v"), output: large("w") });
      const second = attempt(2, { input: large("a") });
      await subject.write(created(run, [first, other]));
      await subject.write(revised(run, 2, { attempts: [{ before: undefined, after: second }] }));
      expect(await letters()).toBe("aavwxyz");
      await subject.write(created({ ...run, masks: ["a".repeat(20)] }, [first, second], { version: 3 }));
      expect(await letters()).toBe("vwxyz");
      await expectStored(run, [first, second, other]);
    });
  });
}
