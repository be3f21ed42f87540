import type { AuditEntry } from "../../store/audit.ts";
import { shows } from "../../store/full-names.ts";
import type { Transaction } from "../../store/transaction.ts";
import { ABSENT, type TriggerChange, type TriggerRow, type TriggerUpdate } from "../../store/triggers.ts";

/** The triggers that one batch holds. */
export class HeldTriggers {
  readonly auditEntries: AuditEntry[] = [];
  private readonly rows = new Map<string, TriggerRow>();
  private readonly changes: TriggerChange[] = [];

  constructor(private readonly transaction: Transaction) {}

  async open(ids: string[]): Promise<void> {
    const rows = ids.length > 0 ? await this.transaction.triggers.lock(ids) : [];
    for (const row of rows) if (row.kind !== ABSENT) this.rows.set(row.id, row);
  }

  decide(triggerUpdate: TriggerUpdate, view: string | undefined, run?: string): TriggerChange {
    const row = this.rows.get(triggerUpdate.trigger);
    return triggerUpdate.decide(shows(view, row?.namespace) ? row : undefined, run);
  }

  add(change: TriggerChange): TriggerRow {
    const { auditEntry } = change;
    if (auditEntry) this.auditEntries.push({ ...auditEntry, namespace: change.row.namespace });
    this.rows.set(change.row.id, change.row);
    this.changes.push(change);
    return change.row;
  }

  async write(): Promise<void> {
    if (this.changes.length > 0) await this.transaction.triggers.write(this.changes);
  }
}
