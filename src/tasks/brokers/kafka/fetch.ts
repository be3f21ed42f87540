import { fetchV13, type Reader, ResponseError } from "@platformatic/kafka";
import type { Connection } from "./connection.ts";

const WAIT_MS = 500;
/** A broker sends a first batch that is larger all the same. */
const MAX_BYTES = 2 ** 20;
const READ_COMMITTED = 1;
const OFFSET_OUT_OF_RANGE = 1;

export interface Fetched {
  partition: number;
  isOutOfRange: boolean;
  aborted: { producerId: bigint; firstOffset: bigint }[];
  /** The last may be cut short. */
  batches: Buffer;
}

/** Waits a moment for records after these offsets. */
export function fetchFrom(leader: Connection, topicId: string, offsets: [number, bigint][]): Promise<Fetched[]> {
  const partitions = offsets.map(([partition, fetchOffset]) => ({
    partition,
    fetchOffset,
    partitionMaxBytes: MAX_BYTES,
    currentLeaderEpoch: -1,
    lastFetchedEpoch: -1,
  }));
  const api = { ...fetchV13, parseResponse };
  return leader.ask(api, WAIT_MS, 1, MAX_BYTES, READ_COMMITTED, 0, -1, [{ topicId, partitions }], [], "");
}

/** The library would decompress the whole answer at once, with no bound, and lose all of it for one batch that it cannot read. */
function parseResponse(_id: number, key: number, version: number, reader: Reader): Fetched[] {
  const refuse = (code: number): void => {
    if (code !== 0) throw new ResponseError(key, version, { "": code }, undefined);
  };
  const readPartition = (): Fetched => {
    const [partition, code] = [reader.readInt32(), reader.readInt16()];
    if (code !== OFFSET_OUT_OF_RANGE) refuse(code);
    reader.skip(24); // The high watermark, the last stable offset and the start of the log.
    const aborted = reader.readArray(() => ({ producerId: reader.readInt64(), firstOffset: reader.readInt64() }));
    reader.skip(4); // The preferred replica.
    return { partition, isOutOfRange: code === OFFSET_OUT_OF_RANGE, aborted, batches: reader.readBytes() };
  };
  refuse(reader.skip(4).readInt16()); // After the throttle time.
  reader.skip(4); // The session.
  return reader.readArray(() => reader.skip(16).readArray(readPartition)).flat(); // After each topic's id.
}
