import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { BUDGETS } from "../../src/runtime/budgets.ts";
import { holdInMemory, Printed, readBudget } from "../../src/service/readers/held-answers.ts";
import { Places } from "../../src/service/readers/places.ts";
import { tempFolder } from "../support/folder.ts";

test("callers take turns at a place, and one who leaves the line is passed over", async () => {
  const [places, served, leaving] = [new Places(1), [], new AbortController()];
  async function ask(name, { signal } = new AbortController()) {
    const leave = await places.take(name[0], signal);
    served.push(name);
    leave();
  }
  const all = Promise.allSettled([ask("a1"), ask("a2"), ask("a3"), ask("b1", leaving), ask("b2"), ask("c1")]);
  leaving.abort();
  await all;
  expect(served).toEqual(["a1", "b2", "c1", "a2", "a3"]);
});

test("the server reads less itself while answers that nobody takes fill their budget", () => {
  const usual = readBudget();
  const release = holdInMemory(BUDGETS.answers);
  expect(readBudget()).toBeLessThan(usual);
  release();
  expect(readBudget()).toBe(usual);
});

test("an answer needs the temporary folder only once memory is full", async () => {
  const [folder, value] = [tempFolder(), "é".repeat(100_000)];
  onTestFinished(() => void vi.unstubAllEnvs());
  async function print(...pieces) {
    const answer = new Printed("a");
    onTestFinished(() => answer.release());
    for (const piece of pieces) await answer.add(Buffer.from(piece));
    return answer;
  }
  vi.stubEnv("TMPDIR", join(folder, "missing"));
  expect(await (await print('"', value, '"')).parse()).toBe(value);
  await print(Buffer.alloc(64 * 1024 * 1024));
  await expect(print(value)).rejects.toThrow("Cannot keep a large answer in the temporary folder: ENOENT");
  vi.stubEnv("TMPDIR", folder);
  expect(await (await print('"', value, '"')).parse()).toBe(value);
});
