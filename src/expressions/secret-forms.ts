import { isObject, type Json, tryParseJson } from "./json.ts";

/** A shorter text is too likely to turn up by chance. */
export const LONG = 8;
/** Fewer characters than this give nothing away. */
export const LEAST_TELLING = 4;
/** Plain letters may be an ordinary word, so more of them must agree. */
const LONG_IN_LETTERS = 12;

/** One way in which a secret may show. */
export interface Form {
  text: string;
  /**
   * `whole` counts anywhere, and `word` only where no longer word has it. The others are what is left when a text is
   * cut short: `start` and `end` are long enough to be sure of, and `cut` counts after a quote or before an ellipsis.
   */
  is: "whole" | "word" | "start" | "end" | "cut";
  /** Set for a fragment: the text that it is from. */
  of?: string;
}

const ORDINARY_WORD = /^\p{Lu}?\p{Ll}*$/u;
const HOST_NAME = /^[a-z\d.-]+\.[a-z]+$/;
const URL_USER = /:\/\/(?:[^\s/:@]*:(\S+)|([^\s/:@]+))@/g;
const NAMED_PASSWORD = /(?:pass(?:word|wd)?|pwd|secret|token|key|sig)["']?\s*[=:]\s*["']?([^\s"';&,]+)/gi;
const USER_AND_PASSWORD = /^[^\s:/]+:([^\s/]\S*)$/;

function leavesOf(root: Json): string[] {
  const [values, leaves]: [Json[], string[]] = [[root], []];
  for (const value of values) {
    if (Array.isArray(value) || isObject(value)) for (const inner of Object.values(value)) values.push(inner);
    else if (typeof value === "string") leaves.push(value);
    else if (value !== null && typeof value !== "boolean" && String(value).length >= LEAST_TELLING)
      leaves.push(String(value));
  }
  return leaves;
}

function valuesInJson(text: string): string[] | undefined {
  const json = /^\s*[{["]/.test(text) ? tryParseJson(text.trim()) : undefined;
  return json === undefined ? undefined : leavesOf(json);
}

function decoded(text: string): string {
  return new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get("") ?? text;
}

/** The password or token in a URL, a connection string or a header. */
function credentialsIn(text: string): string[] {
  const named = [...text.matchAll(URL_USER), ...text.matchAll(NAMED_PASSWORD), USER_AND_PASSWORD.exec(text)];
  const tokens = text
    .split(/[\s"';&,=:/@?]+/)
    .filter((word) => !HOST_NAME.test(word))
    .filter((word) => word.length >= 2 * LONG || (word.length >= LONG && /\d/.test(word) && /\p{L}/u.test(word)));
  return [...named.flatMap((match) => match?.[1] ?? match?.[2] ?? []), ...tokens].flatMap((part) => [
    part,
    decoded(part),
  ]);
}

/** After text of any length, as in `user:password`, and in the lines that `base64` prints. */
function base64Of(value: string): string[] {
  const forms = [0, 1, 2].map((before) => {
    const text = Buffer.from(" ".repeat(before) + value).toString("base64");
    // The characters at each end also depend on what is beside the value.
    return text.slice(before && before + 1).replace(/.=+$/, "");
  });
  return [...forms, ...(forms[0]?.match(/.{1,76}/g) ?? [])].filter(({ length }) => length >= LONG);
}

function asEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** A value as commands and requests commonly print it. */
function spellingsOf(value: string): string[] {
  const escaped = JSON.stringify(value).slice(1, -1);
  const inForm = new URLSearchParams({ "": value }).toString().slice(1);
  // Through a buffer, since a lone surrogate cannot be encoded.
  const inUrl = encodeURIComponent(Buffer.from(value).toString());
  const inAscii = escaped.replace(/[^ -~]/g, asEscape);
  // As the JSON of Python, PHP and Go has it.
  const inJson = [escaped, inAscii, inAscii.replaceAll("/", "\\/"), escaped.replace(/[<>&]/g, asEscape)];
  const inSingleQuotes = escaped.replace(/\\"/g, '"').replaceAll("'", "\\'");
  return [value, value.trim(), ...inJson, inSingleQuotes, inForm, inUrl, ...base64Of(value)];
}

/** A line may be shown apart from the rest. One that is only punctuation gives nothing away. */
function linesOf(value: string): string[] {
  return value
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => /[\p{L}\p{N}]/u.test(line) || line.length >= LONG);
}

function fragmentsOf(of: string): Form[] {
  const sure = (end: string): number => (ORDINARY_WORD.test(end) ? LONG_IN_LETTERS : LONG);
  const [startLength, endLength] = [sure(of.slice(0, LONG)), sure(of.slice(-LONG))];
  // A parser quotes the first word that it does not expect.
  const forms: Form[] = [{ text: /^[\w$]*/.exec(of)?.[0] ?? "", is: "cut", of }];
  for (let length = LEAST_TELLING; length < Math.min(startLength, of.length); length++) {
    const text = of.slice(0, length);
    const isTelling = length >= LONG || (/\p{L}/u.test(text) && !ORDINARY_WORD.test(text));
    forms.push({ text, is: isTelling && /\w$/.test(text) ? "word" : "cut", of });
  }
  if (of.length > startLength) forms.push({ text: of.slice(0, startLength), is: "start", of });
  if (of.length > endLength) forms.push({ text: of.slice(-endLength), is: "end", of });
  return forms;
}

function isShort(text: string): boolean {
  const isPassword = text.length >= 6 && /\p{L}/u.test(text) && /\d/.test(text);
  return text.length < LONG && !isPassword;
}

/** All that gives a secret or a part of it away. */
export function formsOf(secret: string): Form[] {
  const inner = valuesInJson(secret);
  const forms: Form[] = [];
  const add = (texts: string[]): void => {
    for (const text of texts) forms.push({ text, is: isShort(text) ? "word" : "whole" });
  };
  if (inner) add(spellingsOf(secret));
  for (const value of new Set(inner ? [] : [secret, ...credentialsIn(secret)])) {
    add([...spellingsOf(value), ...linesOf(value)]);
    // How a URL begins is no secret.
    if (!value.includes("://")) forms.push(...fragmentsOf(value.trim()));
  }
  return [...forms, ...[...new Set(inner)].flatMap(formsOf)].filter(({ text }) => text.trim() !== "");
}
