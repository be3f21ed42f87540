import { randomUUID } from "node:crypto";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Connection, Database, Table } from "../database.ts";
import { BlobError, type Bytes, Checksum, type Content, verified } from "./content.ts";
import { DatabasePlace, type Place } from "./place.ts";
import { type BlobReader, type BlobUser, BlobUsers } from "./users.ts";

const BLOBS: Table = { name: "blobs", key: ["sha256"], columns: ["bytes", "copy", "place"] };
/** Copies that are no blob's: being written until they expire, and then to be deleted. */
const LOOSE: Table = { name: "loose_blobs", key: ["copy"], columns: ["place", "expires_at"] };

/** How long a namespace holds an upload. */
export const UPLOAD_MS = 3_600_000;
/** A copy whose writer has not been heard from for this long was cut short by a crash. */
const WRITER_MS = 600_000;

interface BlobRow extends Content {
  copy: string;
  place: string;
}

/** `store.blobs`: files, named by their SHA-256 and stored once. `BlobUsers` says who may read them. */
export class Blobs {
  now = (): number => Date.now();
  private readonly inDatabase: Place;

  constructor(
    private readonly sql: Connection,
    private readonly database: Database,
  ) {
    this.inDatabase = new DatabasePlace(sql);
  }

  /** The user for `put` and `pass` that is a namespace's recent upload. */
  upload(namespace: string, caller?: string): BlobUser {
    return { namespace, caller, untilMs: this.now() + UPLOAD_MS };
  }

  /** Stores the bytes as the user's. It does the same work whether or not someone else has them. */
  async put(user: BlobUser, source: Bytes, limits: Limits, signal?: AbortSignal): Promise<Content> {
    const [copy, place, sum] = [randomUUID(), this.inDatabase, new Checksum()];
    const keepUntil = (atMs: number): Promise<void> =>
      this.sql.execute("UPDATE loose_blobs SET expires_at = ? WHERE copy = ? AND expires_at > 0", atMs, copy);
    async function* counted(): Bytes {
      for await (const chunk of sum.over(source)) {
        signal?.throwIfAborted();
        if (sum.bytes > limits.fileBytes) throw new BlobError("too large", overLimit("The file", "fileBytes", limits));
        yield chunk;
      }
    }
    await this.sql.upsert(LOOSE, [[copy, place.name, this.now() + WRITER_MS]]);
    const renewal = setInterval(() => keepUntil(this.now() + WRITER_MS).catch(() => {}), WRITER_MS / 10).unref();
    try {
      await place.write(copy, counted(), signal);
      await this.database.transaction((sql) => this.name(sql, { ...sum.content, copy, place: place.name }, user));
      return sum.content;
    } catch (error) {
      await keepUntil(0).catch(() => {});
      throw error;
    } finally {
      clearInterval(renewal);
    }
  }

  /** Makes a whole copy the blob's, unless that has one already. */
  private async name(sql: Connection, { sha256, bytes, copy, place }: BlobRow, user: BlobUser): Promise<void> {
    const lock = this.database.shared ? "FOR UPDATE" : "";
    const users = this.usersOn(sql);
    if ("run" in user && (await sql.query(`SELECT id FROM runs WHERE id = ? ${lock}`, user.run)).length === 0)
      throw new BlobError("missing", "The run has been deleted.");
    if ((await sql.query(`SELECT copy FROM loose_blobs WHERE copy = ? AND expires_at > 0 ${lock}`, copy)).length === 0)
      throw new BlobError("damaged", "The file was given up while the database was out of reach. Send it again.");
    if ((await users.lock([sha256])).length > 0) await sql.upsert(LOOSE, [[copy, place, 0]]);
    else {
      await sql.upsert(BLOBS, [[sha256, bytes, copy, place]], true);
      await sql.execute("DELETE FROM loose_blobs WHERE copy = ?", copy);
    }
    await users.hold(user, [sha256]);
  }

  /** Those of the hashes that the reader may read. */
  held(reader: BlobReader, hashes: string[]): Promise<string[]> {
    return this.usersOn(this.sql).held(reader, hashes);
  }

  /** Checksummed. It throws before the first byte if the reader does not hold the blob. */
  async *read(reader: BlobReader, sha256: string, signal?: AbortSignal): Bytes {
    yield* verified((await this.open(reader, sha256, 0, signal)).body, sha256);
  }

  /** For someone who checks the bytes themselves. */
  async open(
    reader: BlobReader,
    sha256: string,
    offset: number,
    signal?: AbortSignal,
  ): Promise<{ bytes: number; body: Bytes }> {
    const held = await this.held(reader, [sha256]);
    const [row] = await this.sql.query<BlobRow>("SELECT * FROM blobs WHERE sha256 IN (?)", held);
    if (!row)
      throw new BlobError("missing", `This ${"run" in reader ? "run" : "namespace"} has no file with that checksum.`);
    return { bytes: row.bytes, body: this.inDatabase.read(row.copy, offset, row.bytes, signal) };
  }

  private usersOn(sql: Connection): BlobUsers {
    return new BlobUsers(sql, this.database.shared !== undefined);
  }
}
