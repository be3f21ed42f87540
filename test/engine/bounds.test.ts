import { describe, expect, test } from "vitest";
import { ok, play, start } from "./harness.ts";

describe("run-bytes", () => {
  const options = { limits: { runBytes: 10_000 }, replies: { poll: ok({ text: "x".repeat(1000) }) } };

  test("fails a run that holds too much, whatever its edges say, and lets it clean up", async () => {
    const { head, run, statuses } = await play(
      `
tasks: { poll: { run: poll } }
edges: [manual -> poll, { from: poll, on: completed, to: poll }]
finally: { tidy: { run: ${"x".repeat(2000)} } }`,
      options,
    );
    expect(head).toMatchObject({ status: "failed", error: expect.stringContaining("run-bytes=10000") });
    expect(statuses).toEqual({ poll: "failed", tidy: "succeeded" });
    expect(run.bytes).toBeLessThan(14_000);
  });

  test("counts the inputs that one step makes", async () => {
    const each = `{ in: [${Array(50).fill(1)}], parallel: true, tasks: { a: { run: ${"x".repeat(1000)} } } }`;
    const { head, run } = await play(`tasks: { all: { each: ${each} } }`, options);
    expect(run.lastSeq).toBeLessThan(15);
    expect([head.error, run.bytes < 20_000]).toEqual([expect.stringContaining("run-bytes"), true]);
  });

  test("does not add up what is replaced", async () => {
    const { head } = await play(
      `
vars: { n: 0, text: "" }
tasks: { a: { delay: 1ms } }
edges:
  - manual -> a
  - { from: a, if: vars.n < 40, to: a, set: { n: vars.n + 1, text: "vars.n + '${"x".repeat(1000)}'" } }`,
      options,
    );
    expect([head.status, head.vars.n]).toEqual(["succeeded", 40]);
  });
});

describe.each([
  ["one after another", "set: { x: COSTLY }", 1],
  ["all entered at once", "set: { x: COSTLY }", true],
  ["all prepared at once", "run: [echo, COSTLY]", true],
])("costly expressions, %s,", (_, verb, parallel) => {
  test("are spread over steps", async () => {
    const task = verb.replace("COSTLY", '"${{ (() => { let n = 0; while (n < 150000) n++; return n })() }}"');
    const each = `{ in: [${Array(12).fill(1)}], parallel: ${parallel}, tasks: { a: { ${task} } } }`;
    const { head, journal, attempts } = await play(`tasks: { all: { each: ${each} } }`);
    const evaluated = journal[0].changes.attempts.filter(
      ({ seq, input, endedAt }) => seq > 1 && (input?.run || endedAt),
    );
    expect([head.status, attempts.length]).toEqual(["succeeded", 13]);
    expect(evaluated.length).toBeGreaterThan(0);
    expect(evaluated.length).toBeLessThan(7);
  });
});

describe("slices", () => {
  const branches = Array.from({ length: 30 }, (_, n) => `b${n}`);
  const FLOWS = {
    each: `tasks: { all: { each: { in: [${Array(30).fill(1)}], parallel: true, tasks: { a: { worker: q } } } } }`,
    split: JSON.stringify({
      tasks: { s: { split: {} }, ...Object.fromEntries(branches.map((b) => [b, { worker: "q" }])), j: { join: "s" } },
      edges: branches.map((name) => `s -> ${name} -> j`),
    }),
  };
  const replies = Object.fromEntries(["a", ...branches].map((name) => [name, ok({}, 100)]));

  test.each(Object.keys(FLOWS))("a wide %s opens, pauses, is canceled and is retried in short steps", async (form) => {
    const world = await start(FLOWS[form], { slice: 4, replies });
    world.advance(10).send({ type: "pause" }).advance(10).send({ type: "resume" }).advance(10);
    expect(world.send({ type: "cancel" }).advance(0).head.status).toBe("canceled");
    const { head, attempts, journal } = world.retry().finish();
    const workers = attempts.filter(({ job }) => job).map(({ status }) => status);
    expect([head.status, workers]).toEqual([
      "succeeded",
      [...Array(30).fill("canceled"), ...Array(30).fill("succeeded")],
    ]);
    expect(Math.max(...journal.map(({ changes }) => changes.attempts.length))).toBeLessThanOrEqual(6);
  });

  test.each(Object.keys(FLOWS))("a %s that is canceled half open is whole after a retry", async (form) => {
    const world = await start(FLOWS[form], { slice: 4, replies });
    const { head, attempts } = world.send({ type: "cancel" }).finish().retry().finish();
    expect([head.status, attempts.filter(({ job, status }) => job && status === "succeeded").length]).toEqual([
      "succeeded",
      30,
    ]);
  });
});
