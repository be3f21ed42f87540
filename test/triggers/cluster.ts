import { expect, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { checkFlow } from "../../src/flow/compile/checked.ts";
import { FlowDialect } from "../../src/flow/dialect.ts";
import { FlowTriggers } from "../../src/flow/flow-triggers.ts";
import { assemble } from "../../src/service/assemble.ts";
import { connectTo } from "../../src/store/connect.ts";
import { openStore } from "../../src/store/store.ts";

/** A server of a cluster, without its routes. */
export async function join(url, clock) {
  const errors = [];
  const onError = (error) => errors.push(error);
  const store = await openStore(await connectTo(url));
  const needs = assemble({ store, clock, limits: DEFAULT_LIMITS, executors: {}, onError });
  const [flows, scheduler] = [new FlowDialect(needs), needs.scheduler];
  flows.triggers = new FlowTriggers(needs, flows);
  needs.definitions.register(flows);
  await needs.open();
  scheduler.start();
  onTestFinished(async () => {
    await scheduler.stop();
    await needs.runs.close();
    expect(errors).toEqual([]);
  });
  return { store, flows, scheduler, errors };
}

export function save({ flows }, source) {
  return flows.save([checkFlow({ source, file: "f.yaml" }, DEFAULT_LIMITS)]);
}
