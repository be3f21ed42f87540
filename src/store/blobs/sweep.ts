import type { Connection, Table } from "../database.ts";
import type { Place } from "./place.ts";
import type { BlobUsers } from "./users.ts";

/** Copies that are no blob's: being written until they expire, and then to be deleted. Only one with 0 is deleted. */
export const LOOSE: Table = { name: "loose_blobs", key: ["copy"], columns: ["place", "expires_at"] };
const USERS_PER_STEP = 100;
const COPIES_PER_STEP = 8;

type UserRow = Record<"kind" | "owner" | "namespace" | "sha256", string>;

export function lapsedUsers(sql: Connection, nowMs: number): Promise<UserRow[]> {
  return sql.query("SELECT * FROM blob_users WHERE expires_at <= ? ORDER BY expires_at LIMIT ?", nowMs, USERS_PER_STEP);
}

/** In a transaction. A blob that is left with no user is gone, and its copy is loose. */
export async function deleteUsers(sql: Connection, users: BlobUsers, lapsed: UserRow[], nowMs: number): Promise<void> {
  const hashes = await users.lock(lapsed.map(({ sha256 }) => sha256));
  const one =
    "DELETE FROM blob_users WHERE kind = ? AND owner = ? AND namespace = ? AND sha256 = ? AND expires_at <= ?";
  for (const { kind, owner, namespace, sha256 } of lapsed)
    await sql.execute(one, kind, owner, namespace, sha256, nowMs);
  const unused = await sql.query<Record<"sha256" | "copy" | "place", string>>(
    `SELECT sha256, copy, place FROM blobs b
     WHERE sha256 IN (?) AND (SELECT 1 FROM blob_users u WHERE u.sha256 = b.sha256 LIMIT 1) IS NULL`,
    hashes,
  );
  for (const { sha256, copy, place } of unused) {
    await sql.upsert(LOOSE, [[copy, place, 0]]);
    await sql.execute("DELETE FROM blobs WHERE sha256 = ?", sha256);
  }
}

/** Deletes some of the loose copies in a place. Gives whether there were any that it could delete. */
export async function deleteLoose(sql: Connection, place: Place, nowMs: number): Promise<boolean> {
  const due = "SELECT copy, expires_at FROM loose_blobs WHERE place = ? AND expires_at <= ? LIMIT ?";
  const rows = await sql.query<{ copy: string; expires_at: number }>(due, place.name, nowMs, COPIES_PER_STEP);
  if (rows.length === 0 || (await place.trouble?.())) return false;
  for (const { copy, expires_at } of rows) {
    // Its writer may be finishing just now. If that comes second, it finds the 0 and gives up.
    if (expires_at > 0)
      await sql.execute("UPDATE loose_blobs SET expires_at = 0 WHERE copy = ? AND expires_at <= ?", copy, nowMs);
    else if (await place.remove(copy)) await sql.execute("DELETE FROM loose_blobs WHERE copy = ?", copy);
    else break;
  }
  return true;
}
