// See https://kafka.apache.org/documentation/#recordbatch
import { crc32c, type KafkaRecord, Reader, readRecord } from "@platformatic/kafka";
import { decompress } from "./compression.ts";
import type { Fetched } from "./fetch.ts";

/** Where each field of a batch begins. */
const AT = {
  length: 8,
  epoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastDelta: 23,
  producer: 43,
  count: 57,
  records: 61,
};
const [COMPRESSION, TRANSACTIONAL, CONTROL] = [0x07, 0x10, 0x20];

export interface Batch {
  firstOffset: bigint;
  nextOffset: bigint;
  leaderEpoch: number;
  bytes: Buffer;
  /** Nothing for an aborted transaction, or for the marker that ends one. Throws if they cannot be read. */
  records(): Iterable<KafkaRecord>;
}

export function* batchesOf({ batches: bytes, aborted }: Fetched): Generator<Batch> {
  const ahead = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  for (let start = 0; start + AT.records <= bytes.length; ) {
    const end = start + AT.epoch + Math.max(bytes.readInt32BE(start + AT.length), AT.records - AT.epoch);
    if (end > bytes.length) return;
    const batch = bytes.subarray(start, end);
    if (batch[AT.magic] !== 2) throw new Error("it is in a format from before Kafka 0.11");
    if (crc32c(batch.subarray(AT.attributes)) !== batch.readUInt32BE(AT.crc)) throw new Error("its checksum is wrong");
    const [firstOffset, producer] = [batch.readBigInt64BE(0), batch.readBigInt64BE(AT.producer)];
    const nextOffset = firstOffset + BigInt(batch.readInt32BE(AT.lastDelta) + 1);
    for (let last = ahead.at(-1); last && last.firstOffset < nextOffset; last = ahead.at(-1)) {
      aborting.add(last.producerId);
      ahead.pop();
    }
    const attributes = batch.readInt16BE(AT.attributes);
    if (attributes & CONTROL) aborting.delete(producer);
    const isHidden = attributes & CONTROL || (attributes & TRANSACTIONAL && aborting.has(producer));
    const records = () => (isHidden ? [] : recordsOf(batch, attributes & COMPRESSION));
    yield { firstOffset, nextOffset, leaderEpoch: batch.readInt32BE(AT.epoch), bytes: batch, records };
    start = end;
  }
}

function* recordsOf(batch: Buffer, compression: number): Generator<KafkaRecord> {
  const reader = Reader.from(decompress(batch.subarray(AT.records), compression));
  for (let left = batch.readInt32BE(AT.count); left > 0; left--) yield readRecord(reader);
}
