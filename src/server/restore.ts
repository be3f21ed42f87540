import { keepRevoked, shareAKey } from "../access/revocations.ts";
import { Catalog } from "../catalog/catalog.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { GOING } from "../engine/run.ts";
import { Background } from "../runtime/background.ts";
import { systemClock } from "../runtime/clock.ts";
import { LEASE_MS } from "../runtime/cluster/cluster.ts";
import { Refusal } from "../runtime/refusal.ts";
import { Eraser } from "../runtime/timers/eraser.ts";
import { holdServer } from "../service/holds/holds.ts";
import { connectTo } from "../store/connect.ts";
import type { Database } from "../store/database.ts";
import type { Removal } from "../store/removals.ts";
import { replaceSqlite } from "../store/replace.ts";
import type { Condition } from "../store/search.ts";
import { openStore, Store } from "../store/store.ts";

const BY = "restore";
const REMOVALS_PER_STEP = 500;
const LISTED = 100;

export interface Restored {
  /** Where the store is that was replaced. */
  kept?: string;
  /** Why it cannot be told what was revoked or erased since the backup. */
  unknown?: string;
  revoked: string[];
  erased: number;
  /** The runs that were going at the backup, and the first of their ids. */
  going: { total: number; runs: string[] };
}

/** Puts a backup in the place of a SQLite store, whole or not at all. */
export async function restoreFile(backup: string, file: string): Promise<Restored> {
  const { result, kept } = await replaceSqlite(backup, file, prepare);
  return { ...result, kept };
}

/** Readies a database into which a dump has been loaded. It only reads the one that this replaces. */
export async function restoreDatabase(url: string, replacedUrl: string | undefined): Promise<Restored> {
  const replaced = replacedUrl === undefined ? undefined : await connectTo(replacedUrl).catch((error: Error) => error);
  const database = await connectTo(url);
  try {
    if (!(await hasTable(database, "migrations")))
      throw new Refusal("invalid", "That database holds no Baton store. Load the dump into it first.");
    await refuseIfInUse(database);
    if (replaced && !(replaced instanceof Error))
      await refuseIfInUse(replaced).catch((error) => error instanceof Refusal && Promise.reject(error));
  } catch (error) {
    await Promise.all([database.close(), replaced instanceof Error || replaced?.close()]);
    throw error;
  }
  return prepare(database, () => {
    if (!replaced || replaced instanceof Error) throw replaced ?? new Error("--db does not name it");
    return replaced;
  });
}

async function hasTable(database: Database, name: string): Promise<boolean> {
  return (await database.read((sql) => sql.query(database.findTable, name))).length > 0;
}

/** It tells a store whose only key has been replaced since. */
async function shareAnAudit(restored: Database, replaced: Database | undefined): Promise<boolean> {
  const [last] = await restored.read((sql) => sql.query<{ id: string | null }>("SELECT MAX(id) AS id FROM audit"));
  const found = await replaced?.read((sql) => sql.query("SELECT id FROM audit WHERE id = ?", last?.id ?? ""));
  return Boolean(found?.length);
}

async function refuseIfInUse(database: Database): Promise<void> {
  const store = new Store(database);
  const [servers, nowMs] = [await store.servers(), await store.nowMs()];
  if (servers.some(({ seenAt }) => nowMs - seenAt < LEASE_MS))
    throw new Refusal("conflict", "A server has used the database in the last ten seconds. Stop every server first.");
}

/** It closes both. The replaced store is not migrated, so it may be of any release. */
async function prepare(database: Database, openReplaced: () => Database): Promise<Restored> {
  let [replaced, unknown]: [Database | undefined, string | undefined] = [undefined, undefined];
  const unreadable = (error: Error): never[] => {
    unknown ??= `The replaced store cannot be read (${error.message})`;
    return [];
  };
  try {
    replaced = openReplaced();
  } catch (error) {
    unreadable(error as Error);
  }
  const old = replaced && new Store(replaced);
  let store: Store | undefined;
  try {
    store = await openStore(database);
    const [entries, later] = [await store.readCatalog(), (await old?.readCatalog().catch(unreadable)) ?? []];
    const isSameStore = shareAKey(entries, later) || (await shareAnAudit(database, replaced).catch(() => false));
    if (!isSameStore) unknown ??= "The replaced store is not the one that the backup was taken from";
    const { edits, revoked } = keepRevoked(entries, later, { isSameStore, nowMs: Date.now() });
    const knowsErasures = replaced && (await hasTable(replaced, "removals").catch(() => false));
    const erased = old && knowsErasures ? await eraseAgain(store, old, unreadable) : 0;
    await new Catalog(store).edit((editor) => {
      for (const edit of edits) {
        if ("body" in edit) editor.in(edit.namespace ?? DEFAULT_NAMESPACE).put(edit);
        else editor.in(edit.namespace ?? DEFAULT_NAMESPACE).delete(edit);
      }
      const detail = unknown ?? `Revoked ${revoked.length} keys and erased ${erased} runs again`;
      editor.audit({ by: BY, action: "store.restore", target: "*", detail });
      holdServer(editor, BY);
    });
    const isGoing: Condition = { is: "in", field: "run.status", values: [...GOING] };
    const { total, hits } = await store.search.runs(isGoing, { limit: LISTED });
    return { unknown, revoked, erased, going: { total, runs: hits } };
  } finally {
    await Promise.all([store?.close(), replaced?.close()]);
  }
}

/** Gives how many of the erased runs the backup had. The server cancels and erases those that were going in it. */
async function eraseAgain(store: Store, old: Store, unreadable: (error: Error) => never[]): Promise<number> {
  let count = 0;
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page: Removal[] = await old.removals.asked(REMOVALS_PER_STEP, after).catch(unreadable);
    count += (await store.runVersions(page.map(({ id }) => id))).size;
    await store.transaction(({ removals }) => removals.put(page, "run", Date.now()));
    after = page.at(-1)?.id;
  }
  const background = new Background(systemClock, () => {});
  await new Eraser({ store, clock: systemClock, background, holdings: () => [], conclude: async () => {} }).round();
  return count;
}
