import { attemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { fullName } from "../../store/full-names.ts";
import { turnOf } from "../../store/rows.ts";
import { holderOf } from "../../tasks/placement.ts";
import type { Needs } from "../needs.ts";

/** An attempt that an agent has claimed, as it was at or after that version of its row. */
export interface Holding {
  run: string;
  version: number;
  attempt: Pick<Attempt, "seq" | "claims" | "status" | "keepsTime">;
  /** Its full name. */
  queue: string;
  turn: string;
}

/** What the store says that each agent holds. One statement tells what has changed, and only those runs are read. */
export class Holdings {
  private readonly known = new Map<string, Map<string, Holding>>();

  constructor(private readonly needs: Pick<Needs, "store" | "runs">) {}

  /** By the attempt's id. It also notes the versions of their runs in `versions`. */
  async of(agent: string, versions?: Map<string, number>): Promise<Map<string, Holding>> {
    const holder = holderOf(agent);
    const holdings = new Map<string, Holding>();
    const changed = new Map<string, Map<number, number>>();
    for (const { run, attempt, version, runVersion } of await this.needs.store.agents.heldVersions(holder)) {
      versions?.set(run, runVersion);
      const id = attemptId(run, attempt);
      const known = this.known.get(agent)?.get(id);
      if (known?.version === version) holdings.set(id, known);
      else changed.set(run, (changed.get(run) ?? new Map<number, number>()).set(attempt, version));
    }
    const note = ({ run }: RunSnapshot, rows: Map<number, number>): void => {
      for (const [seq, version] of rows) {
        const attempt = run.attempt(seq);
        if (attempt?.job?.server !== holder) continue;
        const { job, claims, status, keepsTime } = attempt;
        const [{ id }, queue, turn] = [
          run.head,
          fullName(run.head.namespace, job.executor ?? ""),
          turnOf(run.head, attempt),
        ];
        holdings.set(attemptId(id, seq), {
          run: id,
          version,
          attempt: { seq, claims, status, keepsTime },
          queue,
          turn,
        });
      }
    };
    await Promise.all(Array.from(changed, ([id, rows]) => this.needs.runs.readRun(id, (live) => note(live, rows))));
    if (holdings.size > 0) this.known.set(agent, holdings);
    else this.known.delete(agent);
    return holdings;
  }
}
