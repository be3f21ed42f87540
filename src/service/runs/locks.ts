import * as z from "zod";
import { reaches } from "../../access/principal.ts";
import { attemptId } from "../../engine/ids.ts";
import { LOCK_PREFIX, shownLockName } from "../../engine/lock-names.ts";
import type { Decide } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import type { Asker } from "../../store/lines.ts";
import { operation } from "../operation.ts";
import { MASKED, NOTE, NOTHING } from "../shapes.ts";
import { changeRun, findRun, splitKeyed } from "./find.ts";

const ASKER = z.object({
  id: z.string().describe("Of the attempt, or of the run if that asked itself"),
  run: z.string(),
  flow: z.string(),
  task: z.string().nullable().describe("Null for the run itself"),
});
const LOCK = z.object({
  name: z.string(),
  held: z.int(),
  waiting: z.int(),
  holders: z.array(ASKER).describe("The first 100"),
  line: z.array(ASKER).describe("The first 100, in order"),
  masked: MASKED,
});
const BREAK = z.strictObject({
  name: z.string(),
  run: z.string().min(1).optional().describe("Whose, if several runs hold it: an id, an end of one, or FLOW/KEY"),
  holder: z.string().optional().describe("The id of the one holder that is meant"),
  reason: NOTE.optional(),
});
const BROKEN = z.object({ name: z.string(), from: z.array(ASKER) });
const SHOWN = 100;

export type LockJson = z.output<typeof LOCK>;

export const listLocks = operation(
  {
    needs: "read",
    summary: "Lists the locks that are held or waited for",
    request: NOTHING,
    answer: z.array(LOCK),
  },
  async ({ store }, caller) => {
    const reached = (askers: Asker[]): z.output<typeof ASKER>[] =>
      askers.filter(({ flow }) => reaches(caller, "flows", flow)).map(askerJson);
    const locks: LockJson[] = [];
    for (const { name, ...lock } of await store.lines.locks(SHOWN)) {
      const [holders, line] = [reached(lock.holders), reached(lock.line)];
      const first = holders[0] ?? line[0];
      if (!first) continue;
      // A name may be made from a run's data.
      const [head = {}] = await store.listRuns({ ids: [first.run], limit: 1 });
      const { lock: shownName, masked } = shown(head, { lock: shownLockName(name) });
      locks.push({ name: shownName, ...lock, holders, line, masked });
    }
    return locks;
  },
);

export const breakLock = operation(
  { needs: "operate", summary: "Takes a lock from a run, which goes on without it", request: BREAK, answer: BROKEN },
  async (parts, caller, { name, run: given = "", holder: seen, reason }) => {
    const run = splitKeyed(given) ? await findRun(parts, caller, given) : given.toLowerCase();
    const all = await parts.store.lines.holders([LOCK_PREFIX + name, name]);
    const holders = all
      .filter((holder) => holder.run.startsWith(run) || holder.run.endsWith(run))
      .filter((holder) => seen === undefined || seen === askerJson(holder).id);
    const [id, other] = new Set(holders.map((holder) => holder.run));
    if (other) throw new Refusal("invalid", `Several runs hold "${name}", such as ${id} and ${other}. Name one.`);
    const text = `${caller.name} broke the lock "${name}"${reason ? `: ${reason}` : ""}\n`;
    const unlock: Decide = ({ nowMs }) =>
      holders.map(({ attempt }) => ({
        event: { type: "unlock", attempt },
        intervention: { action: "unlocked", attempt, lock: name, note: reason },
        logs: [{ attempt, at: nowMs, stream: "baton", text }],
      }));
    const applied = id ? await changeRun(parts, caller, id, unlock, (sent) => sent.applied) : [];
    const broken = holders.filter((_holder, index) => applied[index]);
    if (broken.length > 0) return { name, from: broken.map(askerJson) };
    if (seen !== undefined) throw new Refusal("conflict", `That holder no longer has the lock "${name}".`);
    throw new Refusal("missing", `${run ? "No such run" : "Nobody"} holds the lock "${name}".`);
  },
);

function askerJson({ run, attempt, flow, task }: Asker): z.output<typeof ASKER> {
  return { id: attemptId(run, attempt), run, flow, task };
}
