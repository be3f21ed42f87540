// A model has room for only so much. What is cut is followed by a note that says how to get the rest.

import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { isObject, type Json, parseJson, stringifyJson } from "../../expressions/json.ts";
import { Printed } from "../../service/readers/held-answers.ts";
import type { LogPage } from "../../service/runs/logs.ts";

/** With its note, an answer stays below 32 KB. */
const TEXT_BYTES = 30_000;
/** A larger answer is only cut, since parsing it would hold up the server. */
const MAX_PARSED_BYTES = 4 * 1024 * 1024;
const MAX_KEPT_VALUE_BYTES = 500;
const PAYLOADS = ["input", "output"];

function answerOf(...texts: (string | false | undefined)[]): CallToolResult {
  return { content: texts.flatMap((text) => (text ? { type: "text" as const, text } : [])) };
}

/** As much as fits from this byte on, in whole characters. */
function pieceOf(bytes: Buffer, from: number): { text: string; end: number } {
  const isInside = (at: number): boolean => ((bytes[at] ?? 0) & 0xc0) === 0x80;
  let [start, end] = [from, Math.min(from + TEXT_BYTES, bytes.length)];
  while (isInside(start)) start++;
  while (isInside(end)) end--;
  return { text: bytes.toString("utf8", start, end), end };
}

/** Up to `count` bytes of an answer's JSON, and the length of all of it. */
async function bytesOf(answer: unknown, from: number, count: number): Promise<{ bytes: Buffer; total: number }> {
  if (!(answer instanceof Printed)) {
    const all = Buffer.from(stringifyJson(answer));
    return { bytes: all.subarray(from, from + count), total: all.length };
  }
  const kept: Buffer[] = [];
  let at = 0;
  try {
    for await (const piece of answer.stream() as AsyncIterable<Buffer>) {
      if (at + piece.length > from) kept.push(piece.subarray(Math.max(from - at, 0), from + count - at));
      at += piece.length;
      if (at >= from + count) break;
    }
    return { bytes: Buffer.concat(kept), total: answer.bytes };
  } finally {
    answer.release();
  }
}

/** So that a large input or output does not hide the errors and the other runs behind it. */
function withoutLongPayloads(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutLongPayloads);
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, inner]) => {
    if (!PAYLOADS.includes(key)) return [key, withoutLongPayloads(inner)];
    const bytes = Buffer.byteLength(stringifyJson(inner));
    return [key, bytes > MAX_KEPT_VALUE_BYTES ? `[${bytes} bytes are left out]` : inner];
  });
  return Object.fromEntries(entries);
}

/** `goOn` words the call that gives the answer from an offset on. */
async function jsonAnswer(
  answer: unknown,
  offset: number | undefined,
  goOn: (offset: number) => string,
): Promise<CallToolResult> {
  const from = offset ?? 0;
  const { bytes, total } = await bytesOf(answer, from, offset === undefined ? MAX_PARSED_BYTES : TEXT_BYTES + 1);
  if (offset === undefined && total > TEXT_BYTES && total === bytes.length) {
    const shorter = stringifyJson(withoutLongPayloads(parseJson(bytes.toString())));
    if (Buffer.byteLength(shorter) <= TEXT_BYTES)
      return answerOf(shorter, `This answer is cut: long inputs and outputs are left out. For all of it, ${goOn(0)}.`);
  }
  const piece = pieceOf(bytes, 0);
  const end = from + piece.end;
  const note = `This answer is cut at byte ${end} of ${total}. For the rest, ${goOn(end)}.`;
  return answerOf(piece.text || `The answer has only ${total} bytes.`, end < total && note);
}

export function readAnswer(answer: unknown, offset: number | undefined): Promise<CallToolResult> {
  return jsonAnswer(answer, offset, (next) => `call again with the same arguments and "offset": ${next}`);
}

/** For a run that has been changed. Calling again would change it again. */
export function changeAnswer(run: unknown): Promise<CallToolResult> {
  return jsonAnswer(run, undefined, () => "call get_run. The change has been made, so do not repeat it");
}

export function errorAnswer(message: string): CallToolResult {
  const bytes = Buffer.from(message);
  const { text, end } = pieceOf(bytes, 0);
  const note = end < bytes.length && "This message is cut. Mend these mistakes to see the rest.";
  return { ...answerOf(text, note), isError: true };
}

/** As plain text, with a heading wherever another attempt writes. */
export async function logAnswer(answer: unknown, from: number | "end"): Promise<CallToolResult> {
  const { entries, skipped, more, next } = (answer instanceof Printed ? await answer.parse() : answer) as LogPage;
  const texts = entries.map(({ attempt, task, item, text }, at) => {
    const before = entries[at - 1];
    if (before?.attempt === attempt) return text;
    const heading = `--- ${task}${item === null ? "" : `, item ${item}`} (attempt ${attempt})\n`;
    return (before && !before.text.endsWith("\n") ? "\n" : "") + heading + text;
  });
  const bytes = Buffer.from(texts.join(""));
  const start = from === "end" ? Math.max(bytes.length - TEXT_BYTES, 0) : from;
  const { text, end } = pieceOf(bytes, start);
  const rest =
    from === "end"
      ? (start > 0 || skipped) && 'This is its end. To read it from its start, call again with "after": 0.'
      : end < bytes.length
        ? `For more, call again with the same "after" and "offset": ${end}.`
        : more && `For more, call again with "after": ${next} and no "offset".`;
  return answerOf(text || "The log has nothing here.", rest && `The log is cut. ${rest}`);
}
