import { expect, test } from "vitest";
import { decode, encode } from "../../src/store/rows.ts";

test("a record says its format, and comes back as it was", () => {
  const entries = [{ type: "start", at: 1, intervention: { action: "started" } }];
  expect(JSON.parse(encode("journal", entries))).toEqual([2, entries]);
  expect(decode("journal", encode("journal", entries))).toEqual(entries);
});

test("a bare record has format 1, and is upgraded", () => {
  expect(decode("journal", '[{"type":"cancel","deed":{"action":"canceled"}},{"type":"wake"}]')).toStrictEqual([
    { type: "cancel", intervention: { action: "canceled" } },
    { type: "wake" },
  ]);
  expect(decode("journal", "[]")).toEqual([]);
  expect(decode("run", '{"id":"r","extra":{"seqOffset":3,"createdBy":"a"}}')).toStrictEqual({
    id: "r",
    extra: { createdBy: "a", seqGaps: [[0, 3]] },
  });
});

test("what an attempt of release 0.1.0 kept for its kind is found again", () => {
  const read = (old) => decode("attempt", JSON.stringify(old));
  const job = { executor: "command", server: "s", handle: { pid: 7 } };
  expect(read({ seq: 1, ...job, brief: true })).toEqual({ seq: 1, job, state: { isBrief: true } });
  expect(read({ queue: "q", sealed: [1], state: { losses: 2 } })).toEqual({
    job: { queue: "q" },
    state: { losses: 2, tape: [1] },
  });
  expect(read({ state: "opened", reviving: "go" })).toEqual({ state: { open: 1 }, reviving: "retry" });
  expect(read({ state: 2, reviving: "stay" })).toEqual({ state: { open: 2 }, reviving: "repair" });
  expect(decode("run", '{"extra":{},"hasAdrift":true,"deferred":{"op":"retry"}}')).toStrictEqual({
    extra: {},
    hasUnconfirmedStop: true,
    pendingCommand: { op: "retry" },
  });
});

test("a file trigger of release 0.1.0 has its settings where other kinds have theirs", () => {
  const files = { pattern: "/in/*.csv", folder: "/", stableMs: 0 };
  const old = { kind: "file", files, extra: { after: null, secret: null } };
  expect(decode("trigger", JSON.stringify(old))).toStrictEqual({ kind: "file", extra: { files } });
});

test("a record of a later release is refused", () => {
  expect(() => decode("audit", "[99,{}]")).toThrow(/audit record has format 99 .* Upgrade Baton/);
});
