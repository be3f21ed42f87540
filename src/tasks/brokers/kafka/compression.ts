import { gunzipSync } from "node:zlib";
import { compressionsAlgorithms } from "@platformatic/kafka";
import { Decompress } from "fzstd";

const MAX_MEGABYTES = 128;
const MAX_BYTES = MAX_MEGABYTES * 2 ** 20;
const XERIAL = Buffer.from("\x82SNAPPY\0", "latin1");

/** `compression` is the number in a batch's attributes. Snappy and lz4 are bounded by how little they can compress. */
export function decompress(bytes: Buffer, compression: number): Buffer {
  switch (compression) {
    case 0:
      return bytes;
    case 1:
      return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
    case 2:
      return Buffer.concat(snappyBlocks(bytes).map((block) => compressionsAlgorithms.snappy.decompressSync(block)));
    case 3:
      return compressionsAlgorithms.lz4.decompressSync(bytes);
    case 4:
      return decompressZstd(bytes);
    default:
      throw new Error(`it has an unknown compression (${compression})`);
  }
}

/** Java's producer frames its blocks, which the library does not know. */
function snappyBlocks(bytes: Buffer): Buffer[] {
  if (!bytes.subarray(0, XERIAL.length).equals(XERIAL)) return [bytes];
  const blocks: Buffer[] = [];
  for (let start = XERIAL.length + 8; start < bytes.length; ) {
    const end = start + 4 + bytes.readUInt32BE(start);
    blocks.push(bytes.subarray(start + 4, end));
    start = end;
  }
  return blocks;
}

/** Node 20 has no zstd. */
function decompressZstd(bytes: Buffer): Buffer {
  const blocks: Uint8Array[] = [];
  let length = 0;
  new Decompress((block) => {
    length += block.length;
    if (length > MAX_BYTES) throw new Error(`it expands to more than ${MAX_MEGABYTES} MB`);
    blocks.push(block);
  }).push(bytes, true);
  return Buffer.concat(blocks);
}
