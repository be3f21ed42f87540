import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { Draft } from "../../src/engine/draft.ts";
import { Batch } from "../../src/runtime/commit/batch.ts";
import { LiveRun } from "../../src/runtime/commit/live-run.ts";
import { Fence } from "../../src/runtime/dispatch/fence.ts";
import { Locks } from "../../src/runtime/queues/locks.ts";
import { RULES } from "./auditor.ts";
import { SLICE, unmet } from "./coverage.js";
import { openLibrary } from "./library.ts";
import { ModelStore } from "./model/store.ts";
import { simulate } from "./world.ts";

let library: Awaited<ReturnType<typeof openLibrary>>;
beforeAll(async () => {
  library = await openLibrary();
});

test(`${SLICE} seeds break no rule, and meet every kind of fault and outcome`, async () => {
  const met = {};
  for (let seed = 1; seed <= SLICE; seed++) {
    const { failure, counts } = await simulate(library, seed);
    expect(failure, `npm run simulate -- --seeds ${seed} --trace`).toBeUndefined();
    Object.assign(met, counts);
  }
  expect(unmet(met)).toEqual([]);
}, 300_000);

test("runs that move between randomly edited versions break no rule", async () => {
  const workloads = library.workloads.filter(({ launch }) => launch.flow === "edited");
  let migrations = 0;
  for (let seed = 1; seed <= 40; seed++) {
    const { failure, counts } = await simulate({ ...library, workloads }, seed);
    expect(failure, `npm run simulate -- --flow edited --seeds ${seed} --trace`).toBeUndefined();
    migrations += counts["command: migrate"] ?? 0;
  }
  expect(migrations).toBeGreaterThan(100);
});

test("a seed gives the same trace every time, whatever ran before it", async () => {
  async function traceOf(seed, from) {
    const lines = [];
    await simulate(from, seed, (line) => lines.push(line));
    return lines.join("\n");
  }
  const seeds = Array.from({ length: 40 }, (_, index) => index + 1);
  const [first, second] = [new Map(), new Map()];
  for (const seed of seeds) first.set(seed, await traceOf(seed, library));
  const fresh = await openLibrary();
  for (const seed of seeds.toReversed()) second.set(seed, await traceOf(seed, fresh));
  expect(second).toEqual(first);
  expect(new Set(first.values()).size).toBe(seeds.length);
});

describe("a planted bug is caught", () => {
  afterEach(() => vi.restoreAllMocks());

  async function expectCaught(rule, from = library) {
    // Some bugs show in one seed of several hundred, and any change to the runtime moves it.
    for (let seed = 1; seed <= 3 * SLICE; seed++) {
      const { failure } = await simulate(from, seed);
      if (failure?.rule !== rule) continue;
      expect((await simulate(from, seed)).failure).toEqual(failure);
      vi.restoreAllMocks();
      expect((await simulate(from, seed)).failure).toBeUndefined();
      return;
    }
    expect.fail(`No seed broke "${rule}"`);
  }

  test("answering before the commit", () => {
    const { transaction } = ModelStore.prototype;
    vi.spyOn(ModelStore.prototype, "transaction").mockImplementation(function (work) {
      return new Promise((resolve, reject) => {
        transaction.call(this, (open) => work(open).then(resolve)).catch(reject);
      });
    });
    return expectCaught(RULES.acknowledged);
  });

  test("trusting a cached run without its version", () => {
    const { catchUp } = Batch.prototype;
    vi.spyOn(Batch.prototype, "catchUp").mockImplementation(async function (news, since) {
      const cached = this.parts.cache.peek(news.head.id);
      // It takes the new number, so that only what it then does gives it away.
      if (cached) this.hold({ ...cached, version: news.version });
      else await catchUp.call(this, news, since);
    });
    return expectCaught(RULES.claims);
  });

  test("firing a deadline without hearing from the executor", () => {
    const { send } = LiveRun.prototype;
    vi.spyOn(LiveRun.prototype, "send").mockImplementation(function (event, ...rest) {
      return send.call(this, event.type === "defer" ? { ...event, type: "wake" } : event, ...rest);
    });
    return expectCaught(RULES.results);
  });

  test("going on while cut off", () => {
    vi.spyOn(Fence.prototype, "renew").mockImplementation(() => {});
    // Among all the workloads, only one seed in many hundreds has work that nothing but the fence stops.
    const workloads = library.workloads.filter(({ launch }) => launch.flow === "careful");
    return expectCaught(RULES.fences, { ...library, workloads });
  });

  test("keeping the input of a queued task that a migration has changed", () => {
    vi.spyOn(Draft.prototype, "withEarlier").mockImplementation(function (attempt, _earlier, prepare) {
      prepare();
      attempt.input = this.base.attempt(attempt.seq).input;
    });
    const workloads = library.workloads.filter(({ launch }) => launch.flow === "edited");
    return expectCaught(RULES.texts, { ...library, workloads });
  });

  test("granting a lock without counting its holders", () => {
    const { grant } = Locks.prototype;
    vi.spyOn(Locks.prototype, "grant").mockImplementation(function (batch, lines) {
      const blind = Object.assign(Object.create(batch), { transaction: { countLockHolders: async () => 0 } });
      return grant.call(this, blind, lines);
    });
    return expectCaught(RULES.limits);
  });
});
