import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { offload } from "../../src/expressions/offload.ts";
import { BUDGETS } from "../../src/runtime/budgets.ts";
import { Evaluations, Unfinished } from "../../src/runtime/evaluations.ts";
import { POOL_SIZE, ThreadPool } from "../../src/tasks/thread-pool.ts";

/** `play` gives a step's reply, however often it is put off. The jobs in `running` end when the test ends them. */
function open() {
  const [evaluations, running] = [new Evaluations(DEFAULT_LIMITS), []];
  const spy = vi
    .spyOn(ThreadPool.prototype, "run")
    .mockImplementation(
      (text) => new Promise((resolve) => running.push({ text, end: () => resolve({ kind: "done", reply: text }) })),
    );
  onTestFinished(() => spy.mockRestore());
  const played = [];
  async function play(flow, id) {
    try {
      played.push(id);
      return evaluations.play({ id, flow }, { type: "start" }, 0, () =>
        offload({ thread: "#expression-thread", text: id }),
      );
    } catch (error) {
      if (!(error instanceof Unfinished)) throw error;
      return error.done.then(() => play(flow, id));
    }
  }
  async function endAll() {
    for (await setImmediate(); running.length > 0; await setImmediate()) running.shift().end();
  }
  return { play, played, running, endAll };
}

const IDS = Array.from({ length: 30 }, (_, n) => `a${n}`);

test("a second flow's slow expression does not wait behind all of the first's", async () => {
  const { play, running, endAll } = open();
  const replies = Promise.all([...IDS.map((id) => play("a", id)), play("b", "b")]);
  await setImmediate();
  expect(running.map(({ text }) => text).sort()).toEqual([...IDS.slice(0, POOL_SIZE), "b"]);
  await endAll();
  expect(await replies).toEqual([...IDS, "b"]);
});

test("jobs that there is no memory for are made again in their turn", async () => {
  const { requests } = BUDGETS;
  BUDGETS.requests = 20;
  onTestFinished(() => void Object.assign(BUDGETS, { requests }));
  const { play, played, endAll } = open();
  const replies = Promise.all(IDS.map((id) => play("a", id)));
  await endAll();
  expect(await replies).toEqual(IDS);
  expect(played.length).toBeGreaterThan(2 * IDS.length);
});
