import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";

export const hashOf = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** In chunks of an odd size, so that they straddle pieces and parts. */
export async function* chunksOf(bytes) {
  for (let at = 0; at < bytes.length; at += 50_001) yield Buffer.from(bytes.subarray(at, at + 50_001));
}

export const hashOfAll = async (chunks) => hashOf(await buffer(chunks));

export async function countRows({ sql }) {
  const count = async (table) => Number((await sql.query(`SELECT COUNT(*) AS n FROM ${table}`))[0].n);
  const [blobs, users, pieces, loose] = await Promise.all(
    ["blobs", "blob_users", "blob_pieces", "loose_blobs"].map(count),
  );
  return { blobs, users, pieces, loose };
}

export const EMPTY = { blobs: 0, users: 0, pieces: 0, loose: 0 };

export async function sweepAll({ blobs }) {
  while (await blobs.sweep());
}
