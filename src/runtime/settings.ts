import type { HeldSince } from "../engine/run.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Guard } from "../tasks/guard.ts";

/** What operators have set. Each server works from a copy, which `refresh` brings up to date along with the secrets. */
export interface Settings {
  refresh(): Promise<void>;
  guardOf(namespace: string): Promise<Guard | undefined>;
  /** Whether there is any beside `default`. */
  hasNamespaces(): boolean;
  refreshWithin(transaction: Transaction): Promise<void>;
  revision(): number;
  heldSince: HeldSince;
  /** The revision goes up with each hold and release. */
  holds(): { revision: number; hasAny: boolean; namespaces: string[] };
  /** Takes its full name. */
  isQueuePaused(queue: string): boolean;
}
