import { expect, test } from "vitest";
import { BUDGETS } from "../../src/runtime/budgets.ts";
import { HeldAnswers } from "../../src/service/readers/held-answers.ts";
import { Lane } from "../../src/service/readers/lane.ts";

test("callers take turns in a lane, and one who leaves the line is passed over", async () => {
  const [lane, served, leaving] = [new Lane(1), [], new AbortController()];
  const join = (name, { signal } = new AbortController()) =>
    lane.inTurn(name[0], signal, async () => served.push(name));
  const all = Promise.allSettled([join("a1"), join("a2"), join("a3"), join("b1", leaving), join("b2"), join("c1")]);
  leaving.abort();
  await all;
  expect(served).toEqual(["a1", "b2", "c1", "a2", "a3"]);
});

test("answers that nobody takes use up the room in memory, until they are released", async () => {
  const answers = new HeldAnswers();
  const { memoryBytes } = answers.roomFor("a");
  const held = await answers.hold("a", { bytes: BUDGETS.answers, body: Buffer.alloc(1) }, "");
  expect(answers.roomFor("b").memoryBytes).toBeLessThan(memoryBytes);
  held.release();
  expect(answers.roomFor("b").memoryBytes).toBe(memoryBytes);
});
