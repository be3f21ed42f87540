// The `freeText` parameter: a substring on Conductor's SQLite index, and a list of terms on its others.
import { isObject, parseJson } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Condition } from "../../store/search.ts";
import { javaText } from "../paths/java-text.ts";
import { all, any, demandField, equalsAny, findField, isTask, type Subject } from "./fields.ts";
import { readClauses, Tokens, TooComplex } from "./tokens.ts";

const MAX_LENGTH = 1000;
/** Each term reads every payload. */
const MAX_TERMS = 32;
const BARE = /[()]|\w+:(?=["'])|[^\s()]+/;

export function readFreeText(subject: Subject, freeText: string): Condition {
  if (freeText.length > MAX_LENGTH) throw new Refusal("invalid", `freeText may have at most ${MAX_LENGTH} characters`);
  const text = freeText.trim();
  if (text === "" || text === "*") return all();
  try {
    return text.startsWith("{") ? hasFields(subject, text) : readTerms(subject, text);
  } catch (error) {
    if (error instanceof TooComplex || !(error instanceof Refusal || error instanceof SyntaxError)) throw error;
    // Any text is a valid substring, such as a pasted message with half a bracket.
    return contains(subject, text);
  }
}

/** The PostgreSQL index's form: `{"status": "FAILED"}`. */
function hasFields(subject: Subject, text: string): Condition {
  const wanted = parseJson(text);
  const entries = isObject(wanted) ? Object.entries(wanted) : [];
  return all(...entries.map(([name, value]) => equalsAny(demandField(subject, name), [javaText(value)])));
}

function readTerms(subject: Subject, text: string): Condition {
  const tokens = new Tokens(text, BARE);
  let termCount = 0;

  function clause(): Condition {
    if (++termCount > MAX_TERMS)
      throw new TooComplex(`freeText may have at most ${MAX_TERMS} terms. Put a phrase in quotes`);
    if (tokens.peek()?.raw === ")") tokens.fail("a term");
    const { text: term, isQuoted } = tokens.next("a term");
    const [, name = "", value] = /^(\w+):(.*)$/s.exec(term) ?? [];
    const target = isQuoted ? undefined : findField(subject, name);
    return target ? equalsAny(target, [value || tokens.next("a value").text]) : contains(subject, term);
  }

  function connective(): "all" | "any" | undefined {
    const word = tokens.peek()?.raw ?? ")";
    if (word === ")") return undefined;
    if (/^(AND|&&?|OR|\|\|?)$/.test(word)) tokens.take(word);
    return /^(OR|\|\|?)$/.test(word) ? "any" : "all";
  }

  return readClauses(tokens, { clause, connective });
}

function contains({ fields, payloads, record }: Subject, term: string): Condition {
  const around = (text: string): string[] => `*${text}*`.split(/\*+/);
  const texts = [...fields.filter(({ type }) => type === "text").map(({ field }) => field), ...payloads];
  const places = texts.map((field): Condition => ({ is: "like", field, parts: around(term) }));
  places.push({ is: "member", field: record, key: "error", parts: around(term) });
  if (fields.some(({ type }) => type === "taskId")) places.push(isTask(term));
  // Summaries show a payload as `{order=7}`, and people search for what they see.
  const [, key, value] = /^\{?([^=]+)=(.*?)[,}]*$/s.exec(term) ?? [];
  if (key) for (const field of payloads) places.push({ is: "member", field, key, parts: `${value}*`.split(/\*+/) });
  return any(...places);
}
