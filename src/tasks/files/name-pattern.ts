import picomatch from "picomatch";
import type { Sliced } from "../../expressions/slices.ts";
import { OutOfTime, withTimeLimit } from "../../expressions/time-limit.ts";

const EXTENSION = /(\.\w+)+$/;
const NAMES_PER_STEP = 100;
/** A name gets several tries, since a busy machine may take one from it. */
const TRIES_MS = [20, 40, 60];
const GLOB_SIGN = /[[{(\\]/;
/** As in `@(a|b)` or `(a|b)`. Any other parentheses are part of a name. */
const GROUP = /[@?*+!]\(|\|/;

/** How a name stands to a pattern. `hidden` and `other case` would match but for a leading dot, or the extension's case. */
type Match = "match" | "hidden" | "other case" | undefined;

/** Gives how each name of a list stands to a pattern. */
export type Matcher = (names: string[]) => Sliced<(Match | "too slow")[]>;

/** A glob becomes a regular expression, which may backtrack for years on one name. */
export function matcherOf(pattern: string): Matcher {
  const matchOf = namePattern(pattern);
  return function* (names) {
    const matches: (Match | "too slow")[] = [];
    for (let tries = 0; matches.length < names.length; ) {
      yield;
      const done = matches.length;
      const step = (): void => {
        for (const name of names.slice(done, done + NAMES_PER_STEP)) matches.push(matchOf(name));
      };
      const limitMs = TRIES_MS[tries];
      try {
        if (limitMs === undefined) matches.push("too slow");
        else if (GLOB_SIGN.test(pattern)) withTimeLimit(limitMs, step);
        else step();
      } catch (error) {
        if (!(error instanceof OutOfTime)) throw error;
      }
      tries = matches.length > done ? 0 : tries + 1;
    }
    return matches;
  };
}

/** With `*` and `?` alone. Only the last star ever needs to take more, so nothing backtracks further. */
function fits(pattern: string[], text: string): boolean {
  const name = [...text];
  let [at, star, taken] = [0, -1, 0];
  for (let index = 0; index < name.length; ) {
    if (pattern[at] === "*") [star, taken] = [at++, index];
    else if (pattern[at] === "?" || pattern[at] === name[index]) [at, index] = [at + 1, index + 1];
    else if (star < 0) return false;
    else [at, index] = [star + 1, ++taken];
  }
  return at === pattern.length || (at === pattern.length - 1 && pattern[at] === "*");
}

/**
 * Matches one part of a path. People put brackets and braces in names, and also write `*.{csv,tsv}`, so a name may
 * match either way: with only `*` and `?` standing for other characters, or as a glob.
 */
function namePattern(written: string): (name: string) => Match {
  // macOS writes an accent as a character of its own.
  const pattern = written.normalize();
  const plain = [...pattern.replace(/\*+/g, "*")];
  const glob = GROUP.test(pattern) ? pattern : pattern.replace(/(?<!\\)[()]/g, "\\$&");
  const isGlobbed = GLOB_SIGN.test(pattern) ? picomatch(glob, { nonegate: true, posix: true }) : () => false;
  const isShown = (name: string): boolean => !name.startsWith(".") || pattern.startsWith(".");
  const matches = (name: string): boolean => (isShown(name) && fits(plain, name)) || isGlobbed(name);
  const [own = ""] = EXTENSION.exec(pattern) ?? [];

  return (given) => {
    const name = given.normalize();
    if (matches(name)) return "match";
    if (fits(plain, name) || (!isShown(name) && isGlobbed(name.slice(1)))) return "hidden";
    const [extension = ""] = EXTENSION.exec(name) ?? [];
    const withEnd = (end: string): string => name.slice(0, name.length - end.length) + end;
    const ends = [extension.toLowerCase(), extension.toUpperCase()];
    if (name.toLowerCase().endsWith(own.toLowerCase())) ends.push(own);
    return ends.map(withEnd).some(matches) ? "other case" : undefined;
  };
}
