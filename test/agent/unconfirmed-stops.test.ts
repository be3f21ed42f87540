import { expect, test } from "vitest";
import { lostOutcome } from "../../src/tasks/placement.ts";
import { ok, play } from "../engine/harness.ts";

const RETRY = "retry: { attempts: 2 }";
const WORK = "work: { run: x, agent: one }";
const flows = { inner: `triggers: { called: { workflow: {} } }\ntasks: { g: { group: { tasks: { ${WORK} } } } }` };

test.each([
  ["group", `tasks: { around: { group: { tasks: { ${WORK} } }, ${RETRY} } }`],
  ["each", `tasks: { around: { each: { in: [1], tasks: { g: { group: { tasks: { ${WORK} } } } } }, ${RETRY} } }`],
  ["split", `tasks: { around: { split: {}, ${RETRY} }, ${WORK}, j: { join: around } }\nedges: [around -> work -> j]`],
  ["call", `tasks: { around: { call: { flow: inner }, ${RETRY} } }`],
])("the retry of a %s starts a lost command again only if that is known to have ended", async (_name, source) => {
  async function statusAfter(mayBeRunning) {
    const replies = { work: [{ ...lostOutcome("Silent", mayBeRunning), afterMs: 0 }, ok()] };
    const { head, path } = await play(source, { flows, replies });
    return [head.status, path.filter((task) => task === "around").length];
  }
  expect([await statusAfter(true), await statusAfter(false)]).toEqual([
    ["failed", 1],
    ["succeeded", 2],
  ]);
});
