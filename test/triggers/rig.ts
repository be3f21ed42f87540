import { expect } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { loadSandbox } from "../../src/expressions/sandbox.ts";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { openApp } from "../support/app.ts";

// Loading it is real work, for which the clock cannot wait.
await loadSandbox(DEFAULT_LIMITS);

export const MINUTE = 60_000;

/** Runs of it stay open until they are canceled. */
export const ENDLESS = "tasks: { wait: { worker: nobody } }";
export const INSTANT = 'tasks: { note: { set: { done: true } } }\noutputs: { time: "${{ run.time }}" }';

/** A server with its scheduler, on a clock that begins at 2030-01-01T00:00Z. */
export async function openRig({
  clock = new SteppedClock(),
  db = ":memory:",
  mail = {},
  anonymousConductor = false,
  limits = {},
} = {}) {
  const app = await openApp({ clock, db, mail, anonymousConductor, limits, hasScheduler: true });
  const { request } = app;
  const get = async (path) => (await request("GET", path)).body;
  return {
    ...app,
    clock,
    get,
    async apply(name, source, calendars?) {
      const { status, text } = await request("POST", "/v1/flows", { file: `${name}.yaml`, source, calendars });
      expect(status, text).toBe(200);
    },
    async minutes(count) {
      for (let passed = 0; passed < count; passed++) await clock.pass(MINUTE);
    },
    /** Oldest first. */
    runs: async (flow) => (await get(`/v1/runs?flow=${flow}&limit=1000`)).reverse(),
    record: async (path) => (await get(`/v1/triggers/${path}?limit=1000`)).record.reverse(),
    /** Each entry as its time of day and outcome. */
    async outcomes(path) {
      return (await this.record(path)).map(({ due, outcome }) => `${due.slice(11, 16)} ${outcome}`);
    },
    async cancel(run) {
      await request("POST", `/v1/runs/${run.id}/cancel`, {});
      await clock.rest();
    },
  };
}
