// The commands that each make one change to a run.

import type { JsonObject } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunJson } from "../../service/runs/run-json.ts";
import { Client, type ClientOptions } from "../client.ts";
import { operate } from "../operate.ts";
import { readJson } from "../options.ts";
import { filterOf } from "../run-filter.ts";
import { demandRunOrFilter, forMatchingRuns, refuseDryRunOfOne } from "../run-pages.ts";
import type { OptionsOf } from "../usage/table.ts";

const ENDINGS = new Map(Object.entries({ complete: "completed", fail: "failed", skip: "skipped" } as const));

export const pause = (id: string, options: ClientOptions): Promise<void> =>
  operate("POST /v1/runs/:id/pause", { id }, options);
export const resume = (id: string, options: ClientOptions): Promise<void> =>
  operate("POST /v1/runs/:id/resume", { id }, options);
export const approve = answering("approve");
export const reject = answering("reject");

function answering(
  action: "approve" | "reject",
): (id: string, task: string | undefined, options: OptionsOf<"approve">) => Promise<void> {
  return (id, task, options) => {
    const { item, comment, field: textFields } = options;
    return operate(`POST /v1/runs/:id/${action}`, { id, task, item, comment, textFields }, options);
  };
}

export function cancel(id: string | undefined, options: OptionsOf<"cancel">): Promise<number> | Promise<void> {
  const [{ force, reason, dryRun }, filter] = [options, filterOf(options)];
  demandRunOrFilter(id, filter);
  if (id === undefined) {
    const client = new Client(options);
    return forMatchingRuns(
      ["Cancel", "Canceling", "Canceled"],
      (page) => client.ask("POST /v1/runs/cancel", { ...filter, force, reason, ...page }),
      options,
    );
  }
  const remark = (run: RunJson): string | false =>
    run.endedAt !== null && run.status !== "canceled" && "The runs that it had left going are canceled.";
  return operate("POST /v1/runs/:id/cancel", { id, force, reason, dryRun }, options, remark);
}

export function acknowledge(
  id: string | undefined,
  options: OptionsOf<"acknowledge">,
): Promise<number> | Promise<void> {
  const filter = filterOf(options);
  demandRunOrFilter(id, filter);
  if (id === undefined) {
    const client = new Client(options);
    return forMatchingRuns(
      ["Acknowledge", "Acknowledging", "Acknowledged"],
      (page) => client.ask("POST /v1/runs/acknowledge", { ...filter, ...page }),
      options,
    );
  }
  refuseDryRunOfOne(options);
  return operate("POST /v1/runs/:id/acknowledge", { id }, options, (run) => `Acknowledged by ${run.acknowledged?.by}.`);
}

export function resolve(id: string, task: string, how: string, options: OptionsOf<"resolve">): Promise<void> {
  const { item, reason, result } = options;
  const as = ENDINGS.get(how);
  if (!as) throw new Refusal("invalid", `Say complete, fail or skip, not ${JSON.stringify(how)}.`);
  if (!reason) throw new Refusal("invalid", "Say why, with --reason.");
  const remark = ({ endedAt, attempts }: RunJson): string | false =>
    endedAt !== null &&
    attempts.some((at) => (at.items?.failed ?? 0) > 0) &&
    'Its failed items go on with "baton retry --failed".';
  const output = readJson("--result", result) as JsonObject | undefined;
  return operate("POST /v1/runs/:id/resolve", { id, task, item, as, reason, output }, options, remark);
}
