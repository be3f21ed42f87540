import type { Launch } from "../../engine/run.ts";
import type { Limits } from "../../expressions/limits.ts";
import { loadSandbox } from "../../expressions/sandbox.ts";
import { type CheckedFlow, checkFlow, type FlowSource } from "../../flow/compile/checked.ts";
import { type FlowDialect, launchOf } from "../../flow/dialect.ts";
import { Neighbours } from "../../flow/files/neighbours.ts";
import { completed, prepareStart, skippedBy } from "../../flow/start.ts";
import { LOCAL_SETTINGS } from "../../flow/values/settings.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import type { Executor } from "../../tasks/executor.ts";
import { confirmStart, type StartOptions } from "../confirm.ts";
import type { Habits } from "./family.ts";
import { readFired } from "./fired.ts";

/** A file that has been checked, with all that it calls, and what running it takes. */
export interface Runnable {
  /** Beside those of flows. */
  executors?: Record<string, Executor>;
  install?(needs: Needs): void;
  findCalled?(name: string): Promise<CheckedFlow>;
  launch(needs: Needs, flows: FlowDialect): Promise<Launch>;
  habits?: Habits;
}

export async function prepareFlow(source: FlowSource, options: StartOptions, limits: Limits): Promise<Runnable> {
  const checked = checkFlow(source, limits);
  if (checked.flow.needsSandbox) await loadSandbox(limits);
  const fired =
    options.fired === undefined ? undefined : completed(checked.flow, options.trigger, readFired(options.fired));
  const rule = skippedBy(checked.flow, { ...options, fired }, LOCAL_SETTINGS);
  if (rule) throw new Refusal("conflict", `The trigger skips this event, since its "${rule}" is false.`);
  const start = prepareStart(checked.flow, { ...options, fired }, "manual", limits, LOCAL_SETTINGS);
  const neighbours = new Neighbours(checked, limits);
  await neighbours.findAllCalled();
  if (checked.flow.triggers[start.trigger]?.confirm && !options.yes)
    await confirmStart(checked.flow.name, start.trigger);
  return {
    findCalled: (name) => neighbours.find(name),
    async launch(_, flows) {
      flows.demandKey(checked.flow);
      return { ...launchOf(await flows.draft(checked), start), extra: fired && { fired } };
    },
  };
}
