// The commands that each make one change to one run.
import { Refusal } from "../../runtime/refusal.ts";
import type { RunJson } from "../../service/runs/run-json.ts";
import type { ClientOptions } from "../client.ts";
import { operate } from "../operate.ts";
import { readJson } from "../options.ts";

const ENDINGS = new Map([
  ["complete", "completed"],
  ["fail", "failed"],
  ["skip", "skipped"],
]);

interface Options extends ClientOptions {
  item?: number;
  reason?: string;
  force?: boolean;
  dryRun?: boolean;
  result?: string;
  comment?: string;
  field?: Record<string, string>;
}

export const pause = (id: string, options: Options): Promise<void> => operate(id, "pause", {}, options);
export const resume = (id: string, options: Options): Promise<void> => operate(id, "resume", {}, options);
export const approve = answering("approve");
export const reject = answering("reject");

function answering(action: string): (id: string, task: string | undefined, options: Options) => Promise<void> {
  return (id, task, options) =>
    operate(id, action, { task, item: options.item, comment: options.comment, textFields: options.field }, options);
}

export function cancel(id: string, options: Options): Promise<void> {
  const { force, reason, dryRun } = options;
  return operate(id, "cancel", { force, reason, dryRun }, options);
}

export function signal(id: string, name: string, data: string | undefined, options: Options): Promise<void> {
  const remark = ({ signals }: RunJson): string | false =>
    signals.includes(name) && `No task waits for "${name}" yet, so it is kept.`;
  return operate(id, "signal", { name, data: readJson("The signal's data", data) }, options, remark);
}

export function resolve(id: string, task: string, how: string, options: Options): Promise<void> {
  const { item, reason, result } = options;
  const as = ENDINGS.get(how);
  if (!as) throw new Refusal("invalid", `Say complete, fail or skip, not ${JSON.stringify(how)}.`);
  if (!reason) throw new Refusal("invalid", "Say why, with --reason.");
  const remark = ({ endedAt, attempts }: RunJson): string | false =>
    endedAt !== null &&
    attempts.some((at) => (at.items?.failed ?? 0) > 0) &&
    'Its failed items go on with "baton retry --failed".';
  return operate(id, "resolve", { task, item, as, reason, output: readJson("--result", result) }, options, remark);
}
