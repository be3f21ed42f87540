import picomatch from "picomatch";

const EXTENSION = /(\.\w+)+$/;
const GLOB_SIGN = /[[{(\\]/;
/** As in `@(a|b)` or `(a|b)`. Any other parentheses are part of a name. */
const GROUP = /[@?*+!]\(|\|/;

/** How a name stands to a pattern. `hidden` and `other case` would match but for a leading dot, or the extension's case. */
export type Match = "match" | "hidden" | "other case" | undefined;

/**
 * Matches one part of a path. People put brackets and braces in names, and also write `*.{csv,tsv}`, so a name may
 * match either way: with only `*` and `?` standing for other characters, or as a glob.
 */
export function namePattern(written: string): (name: string) => Match {
  // macOS writes an accent as a character of its own.
  const pattern = written.normalize();
  const escaped = pattern.replace(/[$()+.[\\\]^{|}]/g, "\\$&");
  const plain = new RegExp(`^${escaped.replaceAll("?", ".").replace(/\*+/g, ".*")}$`, "su");
  const glob = GROUP.test(pattern) ? pattern : pattern.replace(/(?<!\\)[()]/g, "\\$&");
  const isGlobbed = GLOB_SIGN.test(pattern) ? picomatch(glob, { nonegate: true, posix: true }) : () => false;
  const isShown = (name: string): boolean => !name.startsWith(".") || pattern.startsWith(".");
  const matches = (name: string): boolean => (isShown(name) && plain.test(name)) || isGlobbed(name);
  const [own = ""] = EXTENSION.exec(pattern) ?? [];

  return (given) => {
    const name = given.normalize();
    if (matches(name)) return "match";
    if (plain.test(name) || (!isShown(name) && isGlobbed(name.slice(1)))) return "hidden";
    const [extension = ""] = EXTENSION.exec(name) ?? [];
    const withEnd = (end: string): string => name.slice(0, name.length - end.length) + end;
    const ends = [extension.toLowerCase(), extension.toUpperCase()];
    if (name.toLowerCase().endsWith(own.toLowerCase())) ends.push(own);
    return ends.map(withEnd).some(matches) ? "other case" : undefined;
  };
}
