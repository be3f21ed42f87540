import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { type Connection, type Database, relayed, type Table } from "../database.ts";
import { StoreUnavailable } from "../faults.ts";
import { BlobError, type Bytes, Checksum, type Content, contentOf, verified } from "./content.ts";
import { DatabasePlace, type Place } from "./place.ts";
import { deleteLoose, deleteUsers, LOOSE, lapsedUsers } from "./sweep.ts";
import { type BlobReader, type BlobUser, BlobUsers } from "./users.ts";

const BLOBS: Table = { name: "blobs", key: ["sha256"], columns: ["bytes", "copy", "place"] };

/** How long a namespace holds an upload. */
const UPLOAD_MS = 3_600_000;
/** A copy whose writer has not been heard from for this long was cut short by a crash. */
const WRITER_MS = 600_000;
/** A transfer cannot always be begun again, so it waits this many seconds for a database that has gone. */
const OUTAGE_SECONDS = 30;

export interface BlobRow extends Content {
  copy: string;
  place: string;
}

/** `store.blobs`: files, named by their SHA-256 and stored once. `BlobUsers` says who may read them. */
export class Blobs {
  now = (): number => Date.now();
  /** Where new files go, if not to the database. */
  bucket: Place | undefined;

  constructor(
    private readonly sql: Connection,
    private readonly database: Database,
  ) {}

  /** The user for `put` and `pass` that is a namespace's recent upload. */
  upload(namespace: string, caller?: string): BlobUser {
    return { namespace, caller, untilMs: this.now() + UPLOAD_MS };
  }

  /** Stores the bytes as the user's. It does the same work whether or not someone else has them. */
  async put(user: BlobUser, source: Bytes, limits: Limits, signal?: AbortSignal): Promise<Content> {
    const sql = this.patientSql(signal);
    const [copy, place, sum] = [randomUUID(), this.bucket ?? new DatabasePlace(sql), new Checksum()];
    const keepUntil = (atMs: number): Promise<void> =>
      this.sql
        .execute("UPDATE loose_blobs SET expires_at = ? WHERE copy = ? AND expires_at > 0", atMs, copy)
        .catch(() => {});
    async function* counted(): Bytes {
      for await (const chunk of source) {
        signal?.throwIfAborted();
        sum.add(chunk);
        if (sum.bytes > limits.fileBytes) throw new BlobError("too large", overLimit("The file", "fileBytes", limits));
        yield chunk;
      }
    }
    await sql.upsert(LOOSE, [[copy, place.name, this.now() + WRITER_MS]]);
    const renewal = setInterval(() => keepUntil(this.now() + WRITER_MS), WRITER_MS / 10).unref();
    try {
      await place.write(copy, counted(), signal);
      const made = { ...sum.content, copy, place: place.name };
      const lost = await this.lostCopy(sql, made, signal);
      // An upload's hour begins once it has arrived.
      const holder = "untilMs" in user ? { ...user, untilMs: this.now() + UPLOAD_MS } : user;
      if (await patiently(() => this.database.transaction((held) => this.name(held, made, holder, lost)), signal))
        return sum.content;
      throw new BlobError("damaged", "The file was given up while the database was out of reach. Send it again.");
    } catch (error) {
      await keepUntil(0);
      throw error;
    } finally {
      clearInterval(renewal);
    }
  }

  /** The copy that the blob has, if this server cannot read it. So storing a file again mends it. */
  private async lostCopy(sql: Connection, made: BlobRow, signal?: AbortSignal): Promise<string | undefined> {
    const [row = made] = await sql.query<BlobRow>("SELECT * FROM blobs WHERE sha256 = ?", made.sha256);
    try {
      await contentOf(this.placeOf(row, sql).read(row.copy, Math.max(0, row.bytes - 1), row.bytes, signal));
      return undefined;
    } catch (error) {
      if (row === made || !(error instanceof BlobError)) throw error;
      return row.copy;
    }
  }

  /** Makes a whole copy the blob's, unless that has one already. Gives false if a sweep has begun to delete it. */
  private async name(sql: Connection, made: BlobRow, user: BlobUser, lost: string | undefined): Promise<boolean> {
    const { sha256, bytes, copy, place } = made;
    const lock = this.database.shared ? "FOR UPDATE" : "";
    if ("run" in user && (await sql.query(`SELECT id FROM runs WHERE id = ? ${lock}`, user.run)).length === 0)
      throw new BlobError("missing", "The run has been deleted.");
    const [old] = await sql.query<BlobRow>(`SELECT * FROM blobs WHERE sha256 = ? ${lock}`, sha256);
    // An earlier try was committed, and its answer lost.
    if (old?.copy === copy) return true;
    const [whole] = await sql.query(`SELECT copy FROM loose_blobs WHERE copy = ? AND expires_at > 0 ${lock}`, copy);
    if (!whole || (old && old.copy !== lost)) await sql.upsert(LOOSE, [[copy, place, 0]]);
    else {
      if (old) await sql.upsert(LOOSE, [[old.copy, old.place, 0]]);
      await sql.upsert(BLOBS, [[sha256, bytes, copy, place]], !old);
      await sql.execute("DELETE FROM loose_blobs WHERE copy = ?", copy);
    }
    if (whole) await this.usersOn(sql).hold(user, [sha256]);
    return whole !== undefined;
  }

  /** Those of the hashes that the reader may read, and that lie where this server can read them. */
  async held(reader: BlobReader, hashes: string[]): Promise<string[]> {
    const rows = await this.rowsOf(reader, hashes, this.sql);
    return rows
      .filter(({ place }) => this.placesOn(this.sql).some(({ name }) => name === place))
      .map(({ sha256 }) => sha256);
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
    const sql = this.patientSql(signal);
    const [row] = await this.rowsOf(reader, [sha256], sql);
    if (!row)
      throw new BlobError("missing", `This ${"run" in reader ? "run" : "namespace"} has no file with that checksum.`);
    return { bytes: row.bytes, body: this.placeOf(row, sql).read(row.copy, offset, row.bytes, signal) };
  }

  /** One bounded step of deleting what nobody holds. Gives whether there may be more. Any number of servers may do it. */
  async sweep(): Promise<boolean> {
    const nowMs = this.now();
    const lapsed = await lapsedUsers(this.sql, nowMs);
    if (lapsed.length > 0) await this.database.transaction((sql) => deleteUsers(sql, this.usersOn(sql), lapsed, nowMs));
    let isBusy = lapsed.length > 0;
    for (const place of this.placesOn(this.sql)) isBusy = (await deleteLoose(this.sql, place, nowMs)) || isBusy;
    return isBusy;
  }

  /** Why this server cannot keep files, or cannot read some. It looks at a sample, which their hashes make a fair one. */
  async warning(): Promise<string | undefined> {
    const sample =
      "SELECT place FROM (SELECT place FROM blobs ORDER BY sha256 LIMIT 1000) b WHERE NOT (place IN (?)) LIMIT 1";
    const [other] = await this.sql.query<BlobRow>(
      sample,
      this.placesOn(this.sql).map(({ name }) => name),
    );
    return other ? this.elsewhere("Some of the store's files are", other.place) : this.bucket?.trouble?.();
  }

  private async rowsOf(reader: BlobReader, hashes: string[], sql: Connection): Promise<BlobRow[]> {
    const held = await this.usersOn(sql).held(reader, hashes);
    return held.length > 0 ? sql.query("SELECT * FROM blobs WHERE sha256 IN (?)", held) : [];
  }

  private placesOn(sql: Connection): Place[] {
    return [new DatabasePlace(sql), ...(this.bucket ? [this.bucket] : [])];
  }

  private placeOf({ place }: BlobRow, sql: Connection): Place {
    const found = this.placesOn(sql).find(({ name }) => name === place);
    if (!found) throw new BlobError("bucket", this.elsewhere("The file is", place));
    return found;
  }

  private elsewhere(subject: string, place: string): string {
    const here = this.bucket ? `--blobs ${this.bucket.name}` : "no --blobs";
    return `${subject} in ${place}, and this server has ${here}. Start it with --blobs ${place}.`;
  }

  private usersOn(sql: Connection): BlobUsers {
    return new BlobUsers(sql, this.database.shared !== undefined);
  }

  private patientSql(signal: AbortSignal | undefined): Connection {
    return relayed((send) => patiently(() => send(this.sql), signal));
  }
}

/** Only work that can be stopped waits. */
async function patiently<T>(work: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!signal || !(error instanceof StoreUnavailable) || tries === OUTAGE_SECONDS) throw error;
      await sleep(1000, undefined, { signal });
    }
  }
}
