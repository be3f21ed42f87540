import type { AuditEntry } from "../../store/audit.ts";
import type { Transaction } from "../../store/store.ts";
import { ABSENT, type TriggerChange } from "../../store/triggers.ts";
import type { Trigger } from "../../triggers/trigger.ts";

/** A change to a trigger, which commits along with the start of its run, if it has one. */
export interface TriggerUpdate {
  trigger: string;
  auditEntry?: AuditEntry;
  /** Is given the row under its lock. It may throw, and then nothing starts. */
  decide(row: Trigger | undefined, run: string | undefined): TriggerChange<Trigger>;
}

/** The triggers that one batch holds. */
export class HeldTriggers {
  readonly auditEntries: AuditEntry[] = [];
  private readonly transaction: Transaction;
  private readonly rows = new Map<string, Trigger>();
  private readonly changes: TriggerChange[] = [];

  constructor(transaction: Transaction) {
    this.transaction = transaction;
  }

  async open(ids: string[]): Promise<void> {
    const rows = ids.length > 0 ? await this.transaction.triggers.lock<Trigger>(ids) : [];
    for (const row of rows) if (row.kind !== ABSENT) this.rows.set(row.id, row);
  }

  decide(triggerUpdate: TriggerUpdate, run?: string): TriggerChange<Trigger> {
    return triggerUpdate.decide(this.rows.get(triggerUpdate.trigger), run);
  }

  add(change: TriggerChange<Trigger>, auditEntry?: AuditEntry): Trigger {
    if (auditEntry) this.auditEntries.push(auditEntry);
    this.rows.set(change.row.id, change.row);
    this.changes.push(change);
    return change.row;
  }

  async write(): Promise<void> {
    if (this.changes.length > 0) await this.transaction.triggers.write(this.changes);
  }
}
