// A time limit cannot interrupt V8 while it compiles a pattern, which for megabytes takes many seconds.
const MAX_PATTERN_LENGTH = 10_000;

const ANCHORS: Record<string, string> = {
  "\\A": "(?<![^])",
  "\\z": "(?![^])",
  "\\Z": "(?=\\n?(?![^]))",
  "\\R": "(?:\\r\\n|[\\n-\\r\\x85\\u2028\\u2029])",
};

/** JavaScript would read these as plain letters. */
const ESCAPED_CLASSES: Record<string, string> = {
  "\\h": "\\x20\\t\\xa0\\u1680\\u180e\\u2000-\\u200a\\u202f\\u205f\\u3000",
  "\\v": "\\n-\\r\\x85\\u2028\\u2029",
  "\\a": "\\x07",
  "\\e": "\\x1b",
};

/** Possessive quantifiers, atomic groups, flags past the start, and Java's own names of classes. */
const JAVA_ONLY = /[*+?}]\+|\(\?>|\(\?[a-zU-]+[:)]|\\p\{\w+\}/i;
/** JavaScript would take these, and mean something else by them. */
const MISREAD = /^\\(?:[GHVXN]|x\{)/;

const POSIX_CLASSES: Record<string, string> = {
  Alpha: "a-zA-Z",
  Alnum: "a-zA-Z0-9",
  Digit: "0-9",
  Lower: "a-z",
  Upper: "A-Z",
  XDigit: "0-9a-fA-F",
  Punct: "!-\\/:-@\\[-`{-~",
  Space: "\\s",
};

// One token each: a quoted stretch, a named class, an escape, an intersection, a bracket, white space.
const TOKENS = /\\Q.*?(?:\\E|$)|\\p\{\w+\}|\\x\{|\\.|&&|[[\]\s]/gs;

function quote(text: string): string {
  return text.replace(/[^\w\u0080-\uffff]/g, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/**
 * Turns Java's `/source/flags` into a RegExp that must match the whole text, as `Matcher.matches` does.
 * Throws a SyntaxError for a malformed one, and a RangeError for what JavaScript lacks.
 */
export function compilePattern(literal: string): RegExp {
  if (literal.length > MAX_PATTERN_LENGTH)
    throw new RangeError(`A regular expression may have at most ${MAX_PATTERN_LENGTH} characters`);
  const end = literal.lastIndexOf("/");
  const [prefix = "", inlineFlags = ""] = /^\/\(\?([dixmsuU]+)\)/.exec(literal) ?? ["/"];
  const flags = literal.slice(end + 1) + inlineFlags;
  const unsupported = (part: string): RangeError =>
    new RangeError(`Baton does not support ${part} in the regular expression ${literal.slice(0, 80)}`);
  let isInClass = false;
  const source = literal.slice(prefix.length, end).replace(TOKENS, (token) => {
    if (MISREAD.test(token) || (isInClass && (token === "&&" || token === "["))) throw unsupported(token);
    if (token === "[" || token === "]") isInClass = token === "[";
    if (token.length === 1) return flags.includes("x") && !token.trim() ? "" : token;
    if (token.startsWith("\\Q")) return quote(token.slice(2).replace(/\\E$/, ""));
    if (/^\\\W$/.test(token)) return quote(token.slice(1));
    const name = token.slice(3, -1);
    const members = Object.hasOwn(POSIX_CLASSES, name) ? POSIX_CLASSES[name] : ESCAPED_CLASSES[token];
    if (members) return isInClass ? members : `[${members}]`;
    return ANCHORS[token] ?? token;
  });
  const shared = [..."ims"].filter((flag) => flags.includes(flag)).join("") + (/\\p\{/i.test(source) ? "u" : "");
  try {
    // Compiled alone first, so that a stray `)` cannot close the group around it.
    return new RegExp(`(?<![^])(?:${new RegExp(source, shared).source})(?![^])`, shared);
  } catch (error) {
    const [part] = JAVA_ONLY.exec(source) ?? [];
    throw part ? unsupported(part) : error;
  }
}
