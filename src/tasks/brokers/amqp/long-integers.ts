// The client rounds a header's 64-bit integer, such as an id or a time in nanoseconds, and has no option against it.
import type { ChannelModel } from "amqplib";

/** Private to the client, whose version is pinned. */
interface Parser {
  unparsed: { bytes: Buffer };
  recvFrame(): false | { fields?: { headers?: object } };
}

type Table = Record<string, unknown>;

/** Before a frame's payload come its type, its channel and its size. */
const [SIZE_AT, PAYLOAD_AT] = [3, 7];
const LONG_TAG = "l";

/** Makes each such integer arrive as the text of its exact digits. */
export function keepLongIntegers(model: ChannelModel): void {
  const parser = model.connection as unknown as Parser;
  const receive = parser.recvFrame.bind(parser);
  parser.recvFrame = () => {
    const { bytes } = parser.unparsed;
    const frame = receive();
    const end = bytes.length < PAYLOAD_AT ? Infinity : PAYLOAD_AT + bytes.readUInt32BE(SIZE_AT);
    // If the frame was not all there, the client has read more and called this again.
    const headers = frame && end < bytes.length && frame.fields?.headers;
    if (headers) restore(headers, bytes.subarray(0, end));
    return frame;
  };
}

function restore(headers: object, frame: Buffer): void {
  const exact = longsIn(frame);
  // In the frame's order, since two may be rounded to one number. Tables can nest deeper than the stack.
  const left: [Table, string][] = [[{ headers }, "headers"]];
  for (let next = left.pop(); next; next = left.pop()) {
    const [table, name] = next;
    const value = table[name];
    if (typeof value === "number") table[name] = exact.get(value)?.shift() ?? value;
    else if (value && typeof value === "object" && !Buffer.isBuffer(value))
      for (const inner of Object.keys(value).reverse()) left.push([value as Table, inner]);
  }
}

/** All that could be such an integer, by what it is rounded to. */
function longsIn(frame: Buffer): Map<number, string[]> {
  const found = new Map<number, string[]>();
  for (let at = frame.indexOf(LONG_TAG); at >= 0 && at + 8 < frame.length; at = frame.indexOf(LONG_TAG, at + 1)) {
    const long = frame.readBigInt64BE(at + 1);
    const rounded = Number(long);
    if (Number.isSafeInteger(rounded)) continue;
    if (!found.has(rounded)) found.set(rounded, []);
    found.get(rounded)?.push(`${long}`);
  }
  return found;
}
