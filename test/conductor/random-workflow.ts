import { simple } from "./api.ts";
import { call, choice, dynamicFork, fork, loop, node } from "./nodes.ts";

/** Gives whole numbers below a bound, the same ones for the same seed. */
export function randomFrom(seed) {
  let state = (seed * 48_271 + 12_345) % 2_147_483_647;
  return (bound) => {
    state = (state * 48_271) % 2_147_483_647;
    return Math.floor(state / 7) % bound;
  };
}

/** A nesting of every operator that holds others. Which rows it makes does not depend on the order of results. */
export function randomWorkflow(below) {
  let count = 0;
  const ref = (prefix) => `${prefix}${++count}`;
  const pick = (items) => items[below(items.length)];
  const leniency = () => pick([{}, {}, {}, { optional: true }, { permissive: true }]);
  const worker = () => simple(ref("w"), { name: "work", retryCount: below(2), ...leniency() });
  const leaves = [
    worker,
    worker,
    worker,
    () => node("HUMAN", ref("h")),
    () => node("NOOP", ref("n")),
    () => node("SET_VARIABLE", ref("v"), { [`v${count}`]: count }),
  ];

  function branch(depth, round) {
    const tasks = sequence(depth, round);
    // A JOIN that names a SWITCH does not wait for its case.
    return tasks.at(-1).type === "SWITCH" ? [...tasks, worker()] : tasks;
  }
  const operators = [
    (depth, round) => choice(ref("s"), round, { 1: sequence(depth, round), 2: below(2) ? sequence(depth, round) : [] }),
    (depth, round) => {
      const [head, join] = fork(ref("f"), [branch(depth, round), branch(depth, round)]);
      return [head, { ...join, joinOn: join.joinOn.slice(0, below(4) ? 2 : 1) }];
    },
    (depth) => {
      const name = ref("l");
      const keep = below(4) ? {} : { inputParameters: { keepLastN: 1 + below(2) } };
      return loop(name, 1 + below(3), sequence(depth, `\${${name}.output.iteration}`), keep);
    },
    () => {
      const tasks = Array.from({ length: below(3) }, () => (below(3) ? worker() : call(ref("c"), [worker()])));
      const names = { dynamicForkTasksParam: "tasks", dynamicForkTasksInputParamName: "inputs" };
      return dynamicFork(ref("d"), { tasks, inputs: {} }, names);
    },
    (depth) => call(ref("c"), sequence(depth, 1), { name: "work", retryCount: below(2), ...leniency() }),
  ];

  function sequence(depth, round) {
    const isNested = () => count < 12 && below(4) >= depth;
    const length = 1 + below(2);
    return Array.from({ length }, () => pick(isNested() ? operators : leaves)(depth + 1, round)).flat();
  }
  return [...sequence(0, 1), worker()];
}
