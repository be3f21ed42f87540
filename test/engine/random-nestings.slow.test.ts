import fc from "fast-check";
import { expect, test } from "vitest";
import { CLEANUP } from "../../src/engine/cleanup.ts";
import { hasEnded } from "../../src/engine/run.ts";
import { hasUndosLeft } from "../../src/engine/undo-state.ts";
import { failed, ok, start } from "./harness.ts";
import { undoFault } from "./undo-rules.ts";

const CHILD =
  "triggers: { called: { workflow: {} } }\ntasks: { inner: { run: x, finally: { tidy: { delay: 5ms } }, undo: { back: { run: x } } } }";
const LEAVES = [
  ...Array(4).fill({ run: "x" }),
  { worker: "q" },
  { delay: "30ms" },
  { fail: "no" },
  { call: "child" },
  { run: ["x", "${{ vars.none.broken }}"] },
  { approval: "Go?", timeout: "40ms" },
  { signal: "go", timeout: "40ms" },
];
const POLICIES = [{}, {}, {}, { timeout: "25ms" }, { retry: { attempts: 2, delay: "5ms" } }, { warn_after: "5ms" }];
const REPLIES = [ok(), ok({}, 10), { ...ok({}, 40), stopMs: 12 }, failed(), failed("late", 15)];
const ACTS = [
  "pause",
  "resume",
  "cancel",
  "cancel",
  "force",
  "retry",
  "retry",
  "items",
  "from",
  "signal",
  "approve",
  "unlock",
  "finish",
];

function taskOf(depth) {
  const leaf = fc.record({ leaf: fc.constantFrom(...LEAVES) });
  const extras = {
    policy: fc.constantFrom(...POLICIES),
    locks: fc.nat(4),
    undo: fc.option(fc.array(fc.constantFrom(...REPLIES), { minLength: 1, maxLength: 2 }), { freq: 2 }),
    replies: fc.array(fc.constantFrom(...REPLIES), { minLength: 1, maxLength: 3 }),
  };
  if (depth === 0) return fc.record({ what: leaf, ...extras });
  const inner = fc.array(taskOf(depth - 1), { minLength: 1, maxLength: 3 });
  const container = fc.record({
    form: fc.constantFrom("group", "each", "each", "all", "any", "side"),
    inner,
    count: fc.nat(3),
    width: fc.nat(2),
  });
  return fc.record({
    what: fc.oneof(leaf, container),
    ...extras,
    cleanup: fc.option(
      inner.map((list) => list.slice(0, 2)),
      { freq: 2 },
    ),
  });
}

const scenario = fc.record({
  slice: fc.constantFrom(undefined, 2, 3),
  tasks: fc.array(taskOf(2), { minLength: 1, maxLength: 3 }),
  cleanup: fc.option(fc.array(taskOf(0), { minLength: 1, maxLength: 2 }), { freq: 2 }),
  settings: fc.constantFrom({}, {}, { lock: "whole" }, { timeout: "70ms" }),
  acts: fc.array(fc.tuple(fc.nat(50), fc.constantFrom(...ACTS)), { maxLength: 6 }),
});

function flowOf(drawn) {
  const [replies, cleaned, undone] = [{ inner: [failed(), ok({}, 10)], back: [failed(), ok()] }, new Set(), new Set()];
  let count = 0;
  const level = (list, depth) => Object.fromEntries(list.map((item) => task(item, depth)));
  const withoutUndo = (list) => list.map((item) => ({ ...item, undo: undefined }));
  const cleanupOf = (list, depth) => level(withoutUndo(list), depth);
  function task({ what, policy, locks, cleanup, undo, replies: own }, depth) {
    const name = `t${count++}`;
    replies[name] = own;
    if (cleanup) cleaned.add(name);
    if (undo) undone.add(name);
    if (undo) replies[`un_${name}`] = [...undo, ok()];
    // A lock is named for its depth, since a task that asks for the lock around it would wait for ever.
    const lock = locks === 0 && { lock: `depth${depth}` };
    return [
      name,
      {
        ...policy,
        ...lock,
        ...(what.leaf ?? container(what, depth + 1)),
        ...(cleanup && { finally: cleanupOf(cleanup, depth + 1) }),
        ...(undo && { undo: { [`un_${name}`]: { run: "x" } } }),
      },
    ];
  }
  function container({ form, inner, count: length, width }, depth) {
    const tasks = level(inner, depth);
    if (form === "group") return { group: { tasks } };
    if (form === "each")
      return { each: { in: Array(length).fill(0), parallel: width + 1, tolerate: width % 2, tasks } };
    const edges = Object.keys(tasks).map((name, index) => `s -> ${name}${form === "side" && index > 0 ? "" : " -> j"}`);
    return {
      group: {
        tasks: { s: { split: {} }, ...tasks, j: { join: { split: "s", need: form === "any" ? "any" : "all" } } },
        edges,
      },
    };
  }
  const flow = {
    ...drawn.settings,
    vars: { none: null },
    tasks: level(drawn.tasks, 0),
    ...(drawn.cleanup && { finally: cleanupOf(drawn.cleanup, 0) }),
  };
  return { text: JSON.stringify(flow, null, 1), replies, cleaned, undone };
}

function act(world, word) {
  const isOver = hasEnded(world.head.status);
  const asking = world.attempts.find(({ state, status }) => state?.asks && status === "running");
  if (["retry", "from", "items"].includes(word) && isOver && hasUndosLeft(world.run)) world.retry({ op: "undo" });
  else if (word === "finish") world.finish();
  else if (word === "force") world.send({ type: "cancel", force: true });
  else if (word === "signal") world.signal("go");
  else if (word === "approve") asking && world.answer(asking.task, true);
  else if (word === "unlock") world.send({ type: "unlock", attempt: world.askers[0]?.seq ?? 0 });
  else if (word === "items") world.head.status === "succeeded" && world.retry({ items: true });
  else if (word === "retry" || word === "from") isOver && world.retry(word === "from" ? { from: "t0" } : {});
  else world.send({ type: word });
}

/** Counts, for each attempt and for the run (0), how often it began and how often its cleanup did. */
function tally(journal) {
  const [began, cleanups, open] = [new Map(), new Map(), new Set()];
  const add = (counts, seq) => counts.set(seq, (counts.get(seq) ?? 0) + 1);
  let [lastSeq, isGoing] = [0, false];
  for (const { changes, event } of journal) {
    const isBack = event.type === "control" && event.command.op === "retry";
    if (isBack || event.type === "start") isGoing = false;
    if (!isGoing && changes.head && changes.head.lock?.stage !== "wanted") {
      add(began, 0);
      isGoing = true;
    }
    for (const { seq, token, from, enteredAt } of changes.attempts) {
      if (seq > lastSeq && token.index === CLEANUP && from === token.parent) add(cleanups, token.parent);
      if (enteredAt !== undefined && !open.has(`${seq} ${enteredAt}`)) add(began, seq);
      if (enteredAt !== undefined) open.add(`${seq} ${enteredAt}`);
    }
    lastSeq = Math.max(lastSeq, ...changes.attempts.map(({ seq }) => seq));
  }
  return { began, cleanups };
}

test("whatever an operator does, a run ends with no token, lock or undo, and each finally has run once unless forced", async () => {
  const seen = new Set();
  const property = fc.asyncProperty(scenario, async (drawn) => {
    const { text, replies, cleaned, undone } = flowOf(drawn);
    const before = (run) => {
      const hasUndo = ({ task, child }) => undone.has(task) || task === "inner" || child !== undefined;
      expect(run.head.undos && undoFault(run.head, run.allAttempts(), hasUndo)).toBeUndefined();
    };
    const world = await start(text, { replies, flows: { child: CHILD }, slice: drawn.slice, watch: { before } });
    for (const [afterMs, word] of [...drawn.acts, [0, "resume"], [0, "finish"], [0, "retry"]])
      act(world.advance(afterMs + 1), word);
    const { head, attempts, run, children, askers, journal } = world.finish();

    expect(
      [head, ...children, ...attempts].filter(({ status, wakeAt }) => !hasEnded(status) || wakeAt !== undefined),
    ).toEqual([]);
    expect([attempts.filter(({ exit }) => exit === undefined), run.holders.size, askers]).toEqual([[], 0, []]);
    // A fault in the engine itself would end an attempt or the run with an error of JavaScript's.
    expect(
      [head, ...attempts].filter(({ error = "" }) =>
        /not a function|not iterable|reading '(?!broken)|The flow has no/.test(error),
      ),
    ).toEqual([]);

    for (const { run } of world.runs.values()) before(run);
    for (const { undo } of attempts) seen.add(undo && `undo ${undo.state}`);
    const { began, cleanups } = tally(journal);
    const isForced = journal.some(({ event }) => event.force);
    const owners = [
      ...(drawn.cleanup ? [0] : []),
      ...attempts.filter(({ task }) => cleaned.has(task)).map(({ seq }) => seq),
    ];
    for (const seq of owners) {
      if (isForced) expect(cleanups.get(seq) ?? 0).toBeLessThanOrEqual(began.get(seq) ?? 0);
      else expect([seq, cleanups.get(seq)]).toEqual([seq, began.get(seq)]);
      if (cleanups.get(seq) > 1) seen.add("cleaned again");
    }
    for (const { changes } of journal) seen.add(changes.head?.status);
    for (const { exit, lateAt, lock } of attempts)
      for (const word of [exit, lateAt && "late", lock?.stage]) seen.add(word);
  });
  await fc.assert(property, { seed: 20_300_102, numRuns: 200 });
  const words = [
    "cleaned again",
    "undo done",
    "undo failed",
    "paused",
    "canceled",
    "succeeded",
    "failed",
    "late",
    "held",
    "wanted",
    "dropped",
    "joined",
  ];
  expect([...seen]).toEqual(expect.arrayContaining(words));
});
