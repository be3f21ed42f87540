import type { JsonObject } from "../expressions/json.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { ABSENT } from "../store/triggers.ts";
import { settle } from "./schedule/settle.ts";
import { identityOf, kindOf } from "./table.ts";
import { changeOf, type Declaration, settingsOf, type Trigger, triggerId } from "./trigger.ts";

/** A trigger that does not exist yet has no row to lock. */
const DECLARING = "declaring triggers";

const ABSENCE_MS = 30 * 24 * 3_600_000;

export interface Owner extends Pick<Trigger, "dialect" | "owner"> {
  /** A trigger that it leaves out keeps its state for a while, since a deploy or an editor may be about to bring it back. */
  keepsAbsent?: boolean;
  /** The owner whose triggers these go on from, if it is not itself. What was disabled there is disabled here. */
  formerly?: string;
  /** A trigger with a new name or owner takes over all the state of its predecessor, and not only that. */
  takesOver?: boolean;
}

/** Makes an owner's triggers the ones that `declare` gives. It sees those that there are, and may throw. */
export async function declareTriggers(
  transaction: Transaction,
  { dialect, owner, keepsAbsent, formerly = owner, takesOver = false }: Owner,
  declare: (before: Trigger[]) => Declaration[],
  nowMs: number,
): Promise<void> {
  const { triggers } = transaction;
  await transaction.lockLimits([DECLARING]);
  const ids: string[] = [];
  for (const each of new Set([owner, formerly])) ids.push(...(await triggers.idsOf(dialect, each)));
  const stored = ids.length > 0 ? await triggers.lock<Trigger>(ids) : [];
  const before = stored.filter((row) => row.owner === owner && row.kind !== ABSENT);
  const declarations = declare(before);
  const earlier = formerly === owner ? before : stored.filter((row) => row.owner === formerly);
  const forerunners = predecessors(earlier, declarations, takesOver);
  const moves = new Map<string, string>();
  const changes = declarations.map((declaration) => {
    const { name, kind, schedule } = declaration;
    const id = triggerId(dialect, owner, name);
    // Versions begin at the time, so that one made again does not pass for the one that was deleted.
    const fresh = { id, dialect, owner, name, kind, enabled: true, version: nowMs, recorded: 0, waiting: [] };
    const [own, former] = [stored.find((row) => row.id === id), forerunners.get(name)];
    const moved = takesOver && (!own || own.kind === ABSENT) ? former : undefined;
    if (moved) moves.set(moved.id, id);
    const old: Trigger = moved ? { ...moved, id, owner, name, version: nowMs } : (own ?? fresh);
    const enabled = declaration.enabled ?? (old.enabled && former?.enabled !== false);
    const replaced = kindOf(declaration)?.replace?.(settingsOf(old), settingsOf(declaration));
    const extra = (replaced as JsonObject | undefined) ?? declaration.extra;
    return settle(old, { ...old, kind, schedule, extra, enabled, absentAt: undefined }, nowMs);
  });
  for (const [from, to] of moves) await triggers.move(from, to);
  const gone = before.filter(({ id }) => !moves.has(id) && !changes.some(({ row }) => row.id === id));
  if (keepsAbsent)
    changes.push(...gone.map((row) => changeOf({ ...row, kind: ABSENT, absentAt: nowMs, wakeAt: undefined })));
  else if (gone.length > 0) await triggers.delete(gone.map(({ id }) => id));
  if (changes.length > 0) await triggers.write(changes);
}

type Likeness = (row: Declaration, declared: Declaration) => boolean;

/**
 * By each declaration's name, the row that it goes on from: one of that name, or else one with its settings. With
 * `isLoose`, the only one of its kind that is left over will do, as a rename may come with another change.
 */
function predecessors(rows: Trigger[], declarations: Declaration[], isLoose: boolean): Map<string, Trigger> {
  const [found, left] = [new Map<string, Trigger>(), new Set(rows)];
  const isAlone: Likeness = ({ kind }, declared) =>
    isLoose &&
    kind === declared.kind &&
    [...left].filter((row) => row.kind === kind).length === 1 &&
    declarations.filter((other) => other.kind === kind && !found.has(other.name)).length === 1;
  const likenesses: Likeness[] = [(a, b) => a.name === b.name, (a, b) => identityOf(a) === identityOf(b), isAlone];
  for (const isLike of likenesses) {
    for (const declared of declarations) {
      const row = found.has(declared.name) ? undefined : [...left].find((each) => isLike(each, declared));
      if (!row) continue;
      found.set(declared.name, row);
      left.delete(row);
    }
  }
  return found;
}

/** Deletes the triggers that have stayed away, with their records and marks. */
export async function deleteAbsent(store: Store, nowMs: number): Promise<void> {
  const overdue = (rows: Trigger[]): string[] =>
    rows.filter(({ absentAt }) => nowMs - Number(absentAt) >= ABSENCE_MS).map(({ id }) => id);
  for (const id of overdue(await store.triggers.list<Trigger>({ kind: ABSENT })))
    await store.transaction(async (transaction) => {
      await transaction.lockLimits([DECLARING]);
      if (overdue(await transaction.triggers.lock<Trigger>([id])).length > 0) await transaction.triggers.delete([id]);
    });
}
