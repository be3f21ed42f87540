// The `query` parameter: all that Conductor's SQL indexes take, and all that its Elasticsearch index does.
import { Refusal } from "../../runtime/refusal.ts";
import type { Condition } from "../../store/search.ts";
import { all, compares, demandField, equalsAny, type SearchField, type Subject } from "./fields.ts";
import { readClauses, Tokens } from "./tokens.ts";

const MAX_LENGTH = 16_000;
/** SQLite refuses an expression of 1,000 terms. */
const MAX_VALUES = 500;
const BARE = /[!<>]=|[(),=<>!]|[^\s(),=<>!]+/;
const OPERATOR = /^([!<>]?=|[<>]|IN|NOT|IS|BETWEEN|STARTS_WITH)$/i;
const COMPARISONS = ["<", "<=", ">", ">="] as const;

export function readQuery(subject: Subject, query: string): Condition {
  if (query.length > MAX_LENGTH) throw new Refusal("invalid", `The query may have at most ${MAX_LENGTH} characters`);
  if (["", "*"].includes(query.trim())) return all();
  const tokens = new Tokens(query, BARE);
  let valueCount = 0;

  function count(): void {
    if (++valueCount > MAX_VALUES) throw new Refusal("invalid", `The query may have at most ${MAX_VALUES} values`);
  }

  /** In `search and rescue` the word is part of a value, so in lower case it joins only what looks like a clause. */
  function isAtConnective(): boolean {
    const word = tokens.peek()?.raw ?? "";
    if (!/^(AND|OR)$/i.test(word)) return false;
    return word === word.toUpperCase() || tokens.peek(1)?.raw === "(" || OPERATOR.test(tokens.peek(2)?.raw ?? "");
  }

  /** One without quotes may have spaces in it. */
  function value(isInList = false): string {
    count();
    const isAtEnd = (): boolean => /^[(),]?$/.test(tokens.peek()?.raw ?? "") || (!isInList && isAtConnective());
    if (isAtEnd() || /^[!<>=]/.test(tokens.peek()?.raw ?? "")) tokens.fail("a value");
    if (!tokens.peek()?.isQuoted && /^["']/.test(tokens.peek()?.raw ?? "")) tokens.fail("a value with a closing quote");
    const first = tokens.next("a value");
    if (first.isQuoted) return first.text;
    let last = first;
    while (!isAtEnd()) last = tokens.next("a value");
    return query.slice(first.at, last.at + last.raw.length);
  }

  function list(): string[] {
    const isInList = tokens.take("(");
    if (isInList && tokens.take(")")) {
      count();
      return [];
    }
    const values = [value(isInList)];
    while (tokens.take(",")) values.push(value(isInList));
    if (isInList) tokens.demand(")");
    return values;
  }

  function isUnset(target: SearchField): Condition {
    count();
    return { is: "unset", field: target.field };
  }

  function between(target: SearchField): Condition {
    const bound = (): string => {
      count();
      return tokens.next("a bound").text;
    };
    const from = compares(target, ">=", bound());
    tokens.demand("AND");
    return all(from, compares(target, "<=", bound()));
  }

  function clause(): Condition {
    if (!/^[\w.]+$/.test(tokens.peek()?.raw ?? "")) tokens.fail("a field");
    const target = demandField(subject, tokens.next("a field").text);
    if (tokens.take("=") || tokens.take("IN")) return equalsAny(target, list());
    if (tokens.take("!=") || tokens.take("NOT", "IN")) return { is: "not", of: equalsAny(target, list()) };
    if (tokens.take("IS", "NULL")) return isUnset(target);
    if (tokens.take("IS", "NOT", "NULL")) return { is: "not", of: isUnset(target) };
    if (tokens.take("STARTS_WITH")) return equalsAny(target, [`${value()}*`]);
    if (tokens.take("BETWEEN")) return between(target);
    const comparison = COMPARISONS.find((sign) => tokens.take(sign)) ?? tokens.fail("an operator");
    return compares(target, comparison, value());
  }

  return readClauses(tokens, {
    clause,
    connective: () => (tokens.take("AND") ? "all" : tokens.take("OR") ? "any" : undefined),
  });
}
