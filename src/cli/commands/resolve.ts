import { Refusal } from "../../runtime/refusal.ts";
import type { ClientOptions } from "../client.ts";
import { operate } from "../operate.ts";
import { readJson } from "../options.ts";

const ENDINGS = new Map([
  ["complete", "completed"],
  ["fail", "failed"],
  ["skip", "skipped"],
]);

export function resolve(
  id: string,
  task: string,
  how: string,
  options: ClientOptions & { item?: number; reason?: string; result?: string },
): Promise<number> {
  const { item, reason, result } = options;
  const as = ENDINGS.get(how);
  if (!as) throw new Refusal("invalid", `Say complete, fail or skip, not ${JSON.stringify(how)}.`);
  if (!reason) throw new Refusal("invalid", "Say why, with --reason.");
  return operate(
    id,
    "resolve",
    { task, item, as, reason, output: readJson("--result", result) },
    options,
    ({ endedAt, attempts }) =>
      endedAt !== null &&
      attempts.some((at) => (at.items?.failed ?? 0) > 0) &&
      'Its failed items go on with "baton retry --failed".',
  );
}
