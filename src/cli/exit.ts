import type { RunStatus } from "../engine/run.ts";

export const EXIT = { succeeded: 0, failed: 1, invalid: 2, canceled: 130 } as const;

export function exitCodeOf(status: RunStatus): number {
  return status === "succeeded" || status === "canceled" ? EXIT[status] : EXIT.failed;
}
