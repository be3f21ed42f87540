import { expect, test } from "vitest";
import { failed, load, ok, play } from "../engine/harness.ts";

const WORK = '{ queue: q, input: { key: "${{ task.key }}" } }';
const tasks = (...names) => names.map((name) => `${name}: { worker: ${WORK} }`).join(", ");

/** Each attempt that has a key, with a number for that key in order of first use. */
function keys({ attempts }) {
  const keyed = attempts.filter(({ input }) => input?.key);
  const distinct = [...new Set(keyed.map(({ input }) => input.key))];
  return keyed.map(({ task, input }) => `${task}${distinct.indexOf(input.key) + 1}`).join(" ");
}

const ONCE = [failed(), ok()];
const TWICE = "retry: { attempts: 2 }";
const AGAIN = "{ from: bad, on: failed, to: a }";
const ROUNDS = (from, to) => `{ from: ${from}, if: vars.n < 1, to: ${to}, set: { n: vars.n + 1 } }`;

test.each([
  ["its own retry", `tasks: { bad: { worker: ${WORK}, ${TWICE} } }`, "bad1 bad1"],
  [
    "a retry after its own finally",
    `tasks: { bad: { worker: ${WORK}, ${TWICE}, finally: { ${tasks("z")} } } }`,
    "bad1 z2 bad1 z3",
  ],
  ["a group's retry", `tasks: { g: { group: { tasks: { ${tasks("a", "bad")} } }, ${TWICE} } }`, "a1 bad2 a1 bad2"],
  [
    "a retry of a group whose finally has run",
    `tasks: { g: { group: { tasks: { ${tasks("a", "bad")} } }, ${TWICE}, finally: { f: { set: { f: 1 } } } } }`,
    "a1 bad2 a3 bad4",
  ],
  [
    "an each's retry, with equal items",
    `tasks: { e: { each: { in: [7, 7], keep_going: true, tasks: { ${tasks("bad")} } }, ${TWICE} } }`,
    "bad1 bad2 bad1 bad2",
  ],
  [
    "an each's retry that finds other items",
    `vars: { n: 0 }\ntasks: { e: { each: { in: ["\${{ vars.n }}"], tasks: { s: { set: { n: 1 } }, ${tasks("bad")} } }, ${TWICE} } }`,
    "bad1 bad2",
  ],
  [
    "a split's retry, where two branches reach one task",
    `tasks: { s: { split: {}, ${TWICE} }, ${tasks("a", "b", "bad")} }\nedges: [s -> a -> bad, s -> b -> bad]`,
    "a1 b2 bad3 bad4 a1 b2 bad3 bad4",
  ],
  ["an edge back", `tasks: { ${tasks("a", "bad")} }\nedges: [a -> bad, ${AGAIN}]`, "a1 bad2 a3 bad2"],
  [
    "a loop around a group",
    `vars: { n: 0 }\ntasks: { g: { group: { tasks: { ${tasks("a")} } } } }\nedges: [${ROUNDS("g", "g")}]`,
    "a1 a2",
  ],
  [
    "a retried group with a loop inside",
    `vars: { n: 0 }\ntasks: { g: { ${TWICE}, group: { tasks: { s: { set: { n: 0 } }, ${tasks("a", "bad")} }, edges: [s -> a, ${ROUNDS("a", "a")}, a -> bad] } } }`,
    "a1 a2 bad3 a1 a2 bad3",
  ],
])("keys through %s", async (_, text, expected) => {
  expect(keys(await play(text, { replies: { bad: ONCE } }))).toBe(expected);
});

test("a key stays through a retry of the run, and changes with a retry from a task", async () => {
  const world = await play(`tasks: { ${tasks("a", "bad")} }`, {
    replies: { bad: [failed(), failed(), failed(), ok()] },
  });
  world.retry().finish().retry({ from: "a" }).finish().retry().finish();
  expect(keys(world)).toBe("a1 bad2 bad2 a3 bad4 bad4");
});

test("a key differs between runs, and is the same in every setting of its task", async () => {
  const world = await play('tasks: { a: { lock: "${{ task.key }}", fail: "${{ task.key }}" } }');
  const other = world.another();
  world.finish();
  expect(world.head.error).toMatch(/^[0-9a-f]{32}$/);
  expect([world.latest("a").lock.name, other.latest("a").lock.name]).toEqual(
    [world.head, other.head].map(({ error }) => `flow ${error}`),
  );
  expect(other.head.error).not.toBe(world.head.error);
});

test("an item that is called task keeps that name", async () => {
  const world = await play(
    'tasks: { e: { each: { in: [null, { key: 5 }], as: task, tasks: { a: { worker: { queue: q, input: { got: "${{ task }}" } } } } } } }',
  );
  expect(world.attempts.slice(1).map(({ input }) => input.got)).toEqual([null, { key: 5 }]);
});

test.each([
  [`tasks: { ${tasks("a")} }\noutputs: { key: "\${{ task.key }}" }`, "only in the settings of a task"],
  [
    `tasks: { g: { group: { tasks: { ${tasks("a", "b")} }, edges: [{ from: a, to: b, if: task.key === '' }] } } }`,
    "only in the settings",
  ],
  ['tasks: { a: { fail: "${{ task.kye }}" } }', 'Did you mean "key"?'],
])("a mistake with it is found as the flow loads (%#)", (text, message) => {
  expect(() => load(text)).toThrow(message);
});
