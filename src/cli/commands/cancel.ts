import type { ClientOptions } from "../client.ts";
import { operate } from "../operate.ts";

export function cancel(
  id: string,
  options: ClientOptions & { force?: boolean; reason?: string; dryRun?: boolean },
): Promise<number> {
  const { force, reason, dryRun } = options;
  return operate(id, "cancel", { force, reason, dryRun }, options);
}
