import { createHash, randomUUID } from "node:crypto";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import type { Passed, RunHead } from "../../engine/run.ts";
import type { Connection, SqlParameter, Table } from "../database.ts";
import { SHA256 } from "./content.ts";

const USERS: Table = { name: "blob_users", key: ["kind", "owner", "namespace", "sha256"], columns: ["expires_at"] };
/** A user that has let go has 0, until a sweep has looked at its blob. */
const HOLDS = "COALESCE(expires_at, 1) > 0";
const HASHES_AT_ONCE = 500;
const EVENT = "event:";

type Caller = Exclude<Passed["from"], { run: string }>;

/**
 * Who holds a blob. It is kept while anyone does, and only they may read it: a hash grants nothing.
 * Two namespaces may have the very same definition, and each then holds its files for itself.
 */
export type BlobUser =
  | { run: string }
  | { namespace: string; definition: string }
  /** What the namespace has uploaded lately. It holds that until `untilMs`. Only the `caller` who sent the bytes can pass them to a run. */
  | { namespace: string; untilMs: number; caller?: string };

/**
 * On whose behalf blobs are read. A run also has those of its definition. A namespace has its uploads and those of all its
 * definitions, and a caller in it only its own uploads.
 */
export type BlobReader = { run: string } | { namespace: string; caller?: string };

function keyOf(user: BlobUser): string[] {
  if ("run" in user) return ["run", user.run, ""];
  return "definition" in user
    ? ["definition", user.definition, user.namespace]
    : ["upload", ownerOf(user.caller), user.namespace];
}

/** The caller that uploads the files of one trigger's event. It has them until it passes them to a run. */
export function newEventCaller(): string {
  return EVENT + randomUUID();
}

/** A person's name may be longer than the column. */
function ownerOf(caller: string | undefined): string {
  if (caller === undefined) return "";
  return ((caller.startsWith(EVENT) ? EVENT : "") + createHash("sha256").update(caller).digest("hex")).slice(0, 32);
}

/** Lets go of all that one caller has uploaded. */
export function releaseUploads(sql: Connection, caller: string): Promise<void> {
  return sql.execute("UPDATE blob_users SET expires_at = 0 WHERE kind = 'upload' AND owner = ?", ownerOf(caller));
}

function heldBy(reader: BlobReader): [string, ...SqlParameter[]][] {
  if ("run" in reader)
    return [
      ["kind = 'run' AND owner = ?", reader.run],
      ["kind = 'definition' AND owner = (SELECT definition FROM runs WHERE id = ?)", reader.run],
    ];
  if (reader.caller === undefined) return [["namespace = ? AND kind <> 'run'", reader.namespace]];
  return [["kind = 'upload' AND owner = ? AND namespace = ?", ownerOf(reader.caller), reader.namespace]];
}

/**
 * `transaction.blobs`. To give a definition its files, store the definition, and then
 * `pass({ namespace }, { namespace, definition }, hashes)`.
 * Deleting a run or a definition lets go of its blobs.
 */
export class BlobUsers {
  constructor(
    private readonly sql: Connection,
    private readonly isShared: boolean,
  ) {}

  /** Those of the hashes that the reader may read. */
  async held(reader: BlobReader, hashes: string[]): Promise<string[]> {
    const wanted = new Set(hashes.filter((hash) => SHA256.test(hash)));
    const found: string[] = [];
    for (const [where, ...values] of heldBy(reader)) {
      if (wanted.size === 0) break;
      const sql = `SELECT DISTINCT sha256 FROM blob_users WHERE ${where} AND sha256 IN (?) AND ${HOLDS}`;
      for (const { sha256 } of await this.sql.query<{ sha256: string }>(sql, ...values, [...wanted])) {
        found.push(sha256);
        wanted.delete(sha256);
      }
    }
    return found;
  }

  /** Has `to` hold those of the blobs that `from` may read, and gives their hashes. It runs no statement for no hashes. */
  async pass(from: BlobReader, to: BlobUser, hashes: string[]): Promise<string[]> {
    return this.hold(to, await this.held(from, hashes));
  }

  /** Gives a run the files that were passed to it, as far as those who passed them may read them. */
  async give({ id, namespace = DEFAULT_NAMESPACE }: RunHead, all: Passed[]): Promise<void> {
    for (const { from, hashes } of all)
      for (const left = [...new Set(hashes)].sort(); left.length > 0; ) {
        const some = left.splice(0, HASHES_AT_ONCE);
        await this.hold(
          { run: id },
          await ("run" in from ? this.held(from, some) : this.readable(namespace, from, some)),
        );
      }
    for (const { from } of all)
      if ("caller" in from && from.caller.startsWith(EVENT)) await releaseUploads(this.sql, from.caller);
  }

  /** For a run that leaves its definition while a command may still be fetching that one's files. */
  async inherit({ id, definition }: RunHead): Promise<void> {
    const sql = "SELECT DISTINCT sha256 FROM blob_users WHERE kind = 'definition' AND owner = ? ORDER BY sha256";
    const left = (await this.sql.query<{ sha256: string }>(sql, definition)).map(({ sha256 }) => sha256);
    while (left.length > 0) await this.hold({ run: id }, left.splice(0, HASHES_AT_ONCE));
  }

  private async readable(namespace: string, { caller, reads }: Caller, hashes: string[]): Promise<string[]> {
    const found = new Set(await this.held({ namespace, caller }, hashes));
    if (!reads) return [...found];
    const holders = `SELECT DISTINCT r.flow FROM blob_users u JOIN runs r ON r.id = u.owner
      WHERE u.sha256 = ? AND u.kind = 'run' AND u.expires_at IS NULL AND COALESCE(r.namespace, ?) = ? ${reads === true ? "LIMIT 1" : ""}`;
    for (const sha256 of await this.lock(hashes.filter((hash) => !found.has(hash)))) {
      const runs = await this.sql.query<{ flow: string }>(holders, sha256, DEFAULT_NAMESPACE, namespace);
      if (runs.some(({ flow }) => reads === true || reads(flow))) found.add(sha256);
    }
    return [...found];
  }

  /** As `pass`, for a caller that has checked the permission itself. Gives those that exist. */
  async hold(user: BlobUser, hashes: string[]): Promise<string[]> {
    const stored = await this.lock(hashes);
    const rows = stored.map((sha256) => [...keyOf(user), sha256, "untilMs" in user ? user.untilMs : null]);
    if (rows.length > 0) await this.sql.upsert(USERS, rows);
    return stored;
  }

  /** Gives those that exist. Whoever adds a user or deletes a blob holds its row, so one of the two comes wholly first. */
  async lock(hashes: string[]): Promise<string[]> {
    if (hashes.length === 0) return [];
    const sql = `SELECT sha256 FROM blobs WHERE sha256 IN (?) ORDER BY sha256 ${this.isShared ? "FOR UPDATE" : ""}`;
    return (await this.sql.query<{ sha256: string }>(sql, hashes)).map(({ sha256 }) => sha256);
  }

  releaseRuns(ids: string[]): Promise<void> {
    return this.release("kind = 'run' AND owner IN (?)", ids);
  }

  /** For a run that is about to be erased: what was uploaded for it must not stay out its hour. */
  async releaseUploadsOf(run: string, namespace: string): Promise<void> {
    const sql = "SELECT sha256 FROM blob_users WHERE kind = 'run' AND owner = ?";
    const hashes = (await this.sql.query<{ sha256: string }>(sql, run)).map(({ sha256 }) => sha256);
    // An event that still waits may have the same file.
    const uploads = `kind = 'upload' AND owner NOT LIKE '${EVENT}%' AND namespace = ? AND sha256 IN (?)`;
    if (hashes.length > 0) await this.release(uploads, namespace, hashes);
  }

  /** If it has been deleted. */
  releaseDefinition(id: string): Promise<void> {
    return this.release(
      "kind = 'definition' AND owner = ? AND owner NOT IN (SELECT id FROM definitions WHERE id = ?)",
      id,
      id,
    );
  }

  /** Its uploads and its definitions' files. Those of its runs go with the runs. */
  releaseNamespace(name: string): Promise<void> {
    return this.release("kind IN ('definition', 'upload') AND namespace = ?", name);
  }

  private release(where: string, ...values: SqlParameter[]): Promise<void> {
    return this.sql.execute(`UPDATE blob_users SET expires_at = 0 WHERE ${where}`, ...values);
  }
}
