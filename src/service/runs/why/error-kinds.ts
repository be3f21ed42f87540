import { digestOf } from "../../../runtime/digest.ts";

const COMPARED_LENGTH = 2000;
/** A word, with the label before it if that says it is a code. An address or a time is one word. */
const WORD = /(\b(?:code|errno|error|msg|sqlstate|status)\W{1,3})?(\w+(?:[.:-]\w+)*)/gi;
/** As in 503, ORA-00060, SQL0911N and 0x80070005. */
const CODE = /^(\d{1,3}|[A-Z]{1,8}[-_]?\d{3,6}[A-Z]?|0x[\da-fA-F]{8})$/;
const LABELED_CODE = /^\w{1,6}$/;

/** Errors of one `wording` differ only in words with digits. Those with the same `codes` too differ in ids, times and addresses. */
export function kindOf(place: unknown, error: string): { wording: string; codes: string } {
  const codes: string[] = [];
  const wording = error.slice(0, COMPARED_LENGTH).replace(WORD, (whole, label: string | undefined, word: string) => {
    if (!/\d/.test(word)) return whole;
    const isCode = (part: string): boolean => CODE.test(part) || (label !== undefined && LABELED_CODE.test(part));
    // Some programs put no space between a code and its message.
    const [first = "", ...rest] = word.split(":");
    if (isCode(first) && !/^\d/.test(rest[0] ?? "")) codes.push(first);
    return label ?? "";
  });
  return { wording: digestOf([place, wording]), codes: digestOf(codes) };
}
