import { AGENT } from "../catalog/agents.ts";
import { NAMESPACE } from "../catalog/namespaces.ts";
import { type CatalogEdit, type CatalogEntry, kindKey } from "../store/reader.ts";
import { AGENT_KEY_PREFIX, KEY, type KeyRecord, SESSION } from "./keys.ts";

/**
 * What must change in a restored catalog so that nobody gets back in, given the catalog that it replaces, or an empty one.
 * Nobody gains by it: keys that were made since are not carried over.
 */
export function keepRevoked(
  restored: CatalogEntry[],
  replaced: CatalogEntry[],
  { isSameStore, nowMs }: { isSameStore: boolean; nowMs: number },
): { edits: CatalogEdit[]; revoked: string[] } {
  const [before, since] = [byPlace(restored), byPlace(replaced)];
  const [edits, revoked]: [CatalogEdit[], string[]] = [[], []];

  function isRevoked(entry: CatalogEntry): boolean {
    const [key, later] = [recordOf(entry), since.get(placeOf(entry))];
    // A name is used again only once its key has ended.
    if (later && recordOf(later).hash !== key.hash) return recordOf(later).createdAt >= key.createdAt;
    if (later) return recordOf(later).revokedAt !== undefined;
    // Keys are deleted only with their namespace.
    const home = placeOf({ kind: NAMESPACE, name: entry.namespace ?? "" });
    const madeAt = (catalog: typeof since): unknown => JSON.parse(catalog.get(home)?.body ?? "{}").createdAt;
    return isSameStore && madeAt(before) !== madeAt(since);
  }

  for (const entry of restored) {
    const { body, ...deleted } = entry;
    if (entry.kind === SESSION || entry.kind.endsWith("-ticket")) edits.push(since.get(placeOf(entry)) ?? deleted);
    const later = entry.kind === NAMESPACE ? since.get(placeOf(entry)) : undefined;
    if (later && !JSON.parse(later.body).allowsServer)
      edits.push({ ...entry, body: JSON.stringify({ ...JSON.parse(body), allowsServer: false }) });
    if (entry.kind !== KEY || recordOf(entry).revokedAt !== undefined || !isRevoked(entry)) continue;
    edits.push({ ...entry, body: JSON.stringify({ ...recordOf(entry), revokedAt: nowMs }) });
    revoked.push(entry.namespace ? `${entry.namespace}/${entry.name}` : entry.name);
    if (entry.name.startsWith(AGENT_KEY_PREFIX))
      edits.push({ ...deleted, kind: AGENT, name: entry.name.slice(AGENT_KEY_PREFIX.length) });
  }
  // A server would enrol its admin.key anew if it did not know it, and a later backup may have any of these.
  for (const entry of replaced) {
    if (entry.kind !== KEY || recordOf(entry).revokedAt === undefined) continue;
    const namesake = before.get(placeOf(entry));
    if (namesake && (recordOf(namesake).hash === recordOf(entry).hash || !isRevoked(namesake))) continue;
    const name = namesake ? `${entry.name} (${recordOf(entry).hash.slice(0, 8)})` : entry.name;
    edits.push({ ...entry, name });
  }
  return { edits: [...new Map(edits.map((edit) => [placeOf(edit), edit])).values()], revoked };
}

export function shareAKey(one: CatalogEntry[], other: CatalogEntry[]): boolean {
  const hashes = (entries: CatalogEntry[]): string[] =>
    entries.flatMap((entry) => (entry.kind === KEY ? recordOf(entry).hash : []));
  const known = new Set(hashes(one));
  return hashes(other).some((hash) => known.has(hash));
}

function recordOf({ body }: CatalogEntry): KeyRecord {
  return JSON.parse(body);
}

function placeOf({ namespace, kind, name }: Pick<CatalogEntry, "namespace" | "kind" | "name">): string {
  return `${kindKey(kind, namespace)} ${name}`;
}

function byPlace(entries: CatalogEntry[]): Map<string, CatalogEntry> {
  return new Map(entries.map((entry) => [placeOf(entry), entry]));
}
