import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { groupBy } from "../expressions/group-by.ts";
import { type JsonObject, stringifyJson } from "../expressions/json.ts";
import { unlessDefault } from "../store/full-names.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { ABSENT } from "../store/triggers.ts";
import { settle } from "./schedule/settle.ts";
import { identityOf, KINDS, kindOf } from "./table.ts";
import { changeOf, type Declaration, originOf, settingsOf, type Trigger, triggerId } from "./trigger.ts";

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

/** Makes an owner's triggers, in the transaction's namespace, the ones that `declare` gives. It sees those that there are, and may throw. */
export async function declareTriggers(
  transaction: Transaction,
  { dialect, owner, keepsAbsent, formerly = owner, takesOver = false }: Owner,
  declare: (before: Trigger[]) => Declaration[],
  nowMs: number,
): Promise<void> {
  const [{ triggers }, namespace] = [transaction, unlessDefault(transaction.namespace)];
  await transaction.lockLimits([DECLARING]);
  const lock = async (ids: string[]): Promise<Trigger[]> => (ids.length > 0 ? triggers.lock<Trigger>(ids) : []);
  // Absent ones pile up without bound, so only those that come back are read.
  const before = await lock(await triggers.idsOf(dialect, owner, { withAbsent: false }));
  const declarations = declare(before);
  const stored = new Map(before.map((row) => [row.id, row]));
  const declared = new Set(declarations.map(({ name }) => triggerId(namespace, dialect, owner, name)));
  const added = [...declared].filter((id) => !stored.has(id));
  const existing = added.length > 0 ? await triggers.idsOf(dialect, owner) : [];
  for (const row of await lock(existing.filter((id) => declared.has(id) && !stored.has(id)))) stored.set(row.id, row);
  const earlier = formerly === owner ? before : await lock(await triggers.idsOf(dialect, formerly));
  const forerunners = predecessors(earlier, declarations, takesOver);
  const moves = new Map<string, string>();
  const takenOrigins = await originsOfRenamed(transaction, added.length > 0 ? declarations : []);
  const changes = declarations.map((declaration) => {
    const { name, kind, schedule, rules } = declaration;
    const id = triggerId(namespace, dialect, owner, name);
    // Versions begin at the time, so that one made again does not pass for the one that was deleted.
    const fresh: Trigger = {
      id,
      namespace,
      dialect,
      owner,
      name,
      kind,
      enabled: true,
      version: nowMs,
      recorded: 0,
      waiting: [],
    };
    // A trigger that once had this name has taken its ids and its place in a broker along.
    if (takenOrigins.has(originOf(fresh))) fresh.origin = `${originOf(fresh)}/${nowMs}`;
    const [own, former] = [stored.get(id), forerunners.get(name)];
    const isRenamed = formerly === owner && !own && kindOf(declaration)?.keepsFailures;
    const moved = isRenamed || (takesOver && (!own || own.kind === ABSENT)) ? former : undefined;
    if (moved) moves.set(moved.id, id);
    const old: Trigger = moved
      ? { ...moved, id, owner, name, version: nowMs, origin: originOf(moved), formerName: moved.name }
      : (own ?? fresh);
    const enabled = declaration.enabled ?? (old.enabled && former?.enabled !== false);
    const replaced = kindOf(declaration)?.replace?.(settingsOf(old), settingsOf(declaration), nowMs);
    const extra = (replaced as JsonObject | undefined) ?? declaration.extra;
    return settle(old, { ...old, kind, schedule, rules, extra, enabled, absentAt: undefined }, nowMs);
  });
  for (const [from, to] of moves) await triggers.move(from, to);
  const gone = before.filter(({ id }) => !moves.has(id) && !declared.has(id));
  if (keepsAbsent)
    changes.push(...gone.map((row) => changeOf({ ...row, kind: ABSENT, absentAt: nowMs, wakeAt: undefined })));
  else if (gone.length > 0) await triggers.delete(gone.map(({ id }) => id));
  if (changes.length > 0) await triggers.write(changes);
}

/** Among the triggers of these kinds, as far as they make use of an origin. */
async function originsOfRenamed({ triggers }: Transaction, declarations: Declaration[]): Promise<Set<string>> {
  const origins = new Set<string>();
  for (const kind of new Set(declarations.map(({ kind }) => kind)))
    if (KINDS[kind]?.keepsFailures || KINDS[kind]?.receive)
      for (const row of await triggers.list<Trigger>({ kind, hasOrigin: true })) origins.add(originOf(row));
  return origins;
}

/**
 * By each declaration's name, the row that it goes on from: one of that name, or else one with its settings. With
 * `isLoose`, the only one of its kind that is left over will do, as a rename may come with another change.
 */
function predecessors(rows: Trigger[], declarations: Declaration[], isLoose: boolean): Map<string, Trigger> {
  const [found, left] = [new Map<string, Trigger>(), new Set(rows)];
  const pair = (keyOf: (trigger: Declaration) => string, mustBeAlone = false): void => {
    const open = declarations.filter(({ name }) => !found.has(name));
    if (open.length === 0 || left.size === 0) return;
    const candidates = groupBy([...left], keyOf);
    for (const [key, alike] of groupBy(open, keyOf)) {
      const matches = candidates.get(key) ?? [];
      if (mustBeAlone && (alike.length > 1 || matches.length > 1)) continue;
      for (const [at, { name }] of alike.entries()) {
        const row = matches[at];
        if (!row) break;
        found.set(name, row);
        left.delete(row);
      }
    }
  };
  pair(({ name }) => name);
  pair((trigger) => stringifyJson([identityOf(trigger), trigger.rules]));
  pair(identityOf);
  // An alert's check has times, and shares the name of its kind with the trigger that receives alerts.
  if (isLoose) pair(({ kind, schedule }) => `${kind} ${Boolean(schedule)}`, true);
  return found;
}

/** Deletes the triggers that have stayed away, with their records and marks. One that keeps failed events waits for them. */
export async function deleteAbsent(store: Store, nowMs: number): Promise<void> {
  const overdue = (rows: Trigger[]): Trigger[] => rows.filter(({ absentAt }) => nowMs - Number(absentAt) >= ABSENCE_MS);
  for (const { id, namespace = DEFAULT_NAMESPACE } of overdue(await store.triggers.list<Trigger>({ kind: ABSENT })))
    await store.in(namespace).transaction(async (transaction) => {
      await transaction.lockLimits([DECLARING]);
      const { triggers } = transaction;
      const [row] = overdue(await triggers.lock<Trigger>([id]));
      if (row && !(await triggers.events.hasLasting(id))) await triggers.delete([id]);
    });
}
