import type { Json } from "../../expressions/json.ts";
import type { AuditEntry } from "../../store/audit.ts";
import { shows } from "../../store/full-names.ts";
import type { Transaction } from "../../store/transaction.ts";
import {
  ABSENT,
  type TriggerBatch,
  type TriggerChange,
  type TriggerRow,
  type TriggerUpdate,
} from "../../store/triggers.ts";
import type { OpenLimits } from "../receipts.ts";

/** The triggers that one batch holds. */
export class HeldTriggers implements TriggerBatch {
  readonly auditEntries: AuditEntry[] = [];
  private readonly rows = new Map<string, TriggerRow>();
  private readonly changes = new Set<TriggerChange>();

  constructor(
    private readonly transaction: Transaction,
    private readonly limits: OpenLimits,
  ) {}

  async open(ids: string[]): Promise<void> {
    const rows = ids.length > 0 ? await this.transaction.triggers.lock(ids) : [];
    for (const row of rows) if (row.kind !== ABSENT) this.rows.set(row.id, row);
  }

  decide(triggerUpdate: TriggerUpdate, view: string | undefined, run?: string): TriggerChange {
    const row = this.rows.get(triggerUpdate.trigger);
    return triggerUpdate.decide(shows(view, row?.namespace) ? row : undefined, run, this);
  }

  limit(name: string): Json {
    return this.limits.limit(name);
  }

  has(change: TriggerChange): boolean {
    return this.changes.has(change);
  }

  add(change: TriggerChange): TriggerRow {
    const { auditEntry } = change;
    if (auditEntry) this.auditEntries.push({ ...auditEntry, namespace: change.row.namespace });
    this.rows.set(change.row.id, change.row);
    this.changes.add(change);
    for (const [name, state] of change.limits ?? []) this.limits.setLimit(name, state);
    return change.row;
  }

  async write(): Promise<void> {
    if (this.changes.size > 0) await this.transaction.triggers.write([...this.changes]);
  }
}
