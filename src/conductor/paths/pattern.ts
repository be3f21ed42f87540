// A time limit cannot interrupt V8 while it compiles a pattern, which for megabytes takes many seconds.
const MAX_PATTERN_LENGTH = 10_000;

const ANCHORS: Record<string, string> = { "\\A": "(?<![^])", "\\z": "(?![^])", "\\Z": "(?=\\n?(?![^]))" };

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

// One token each: a quoted stretch, a named class, an escape, a bracket, white space.
const TOKENS = /\\Q.*?(?:\\E|$)|\\p\{\w+\}|\\.|[[\]\s]/gs;

function quote(text: string): string {
  return text.replace(/[^\w\u0080-\uffff]/g, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/**
 * Turns Java's `/source/flags` into a RegExp that must match the whole text, as `Matcher.matches` does.
 * Throws a SyntaxError for what JavaScript lacks, such as possessive quantifiers.
 */
export function compilePattern(literal: string): RegExp {
  if (literal.length > MAX_PATTERN_LENGTH) throw new SyntaxError("The regular expression is too long");
  const end = literal.lastIndexOf("/");
  const [prefix = "", inlineFlags = ""] = /^\/\(\?([dixmsuU]+)\)/.exec(literal) ?? ["/"];
  const flags = literal.slice(end + 1) + inlineFlags;
  let isInClass = false;
  const source = literal.slice(prefix.length, end).replace(TOKENS, (token) => {
    if (token === "[" || token === "]") isInClass = token === "[";
    if (token.length === 1) return flags.includes("x") && !token.trim() ? "" : token;
    if (token.startsWith("\\Q")) return quote(token.slice(2).replace(/\\E$/, ""));
    if (/^\\\W$/.test(token)) return quote(token.slice(1));
    const name = token.slice(3, -1);
    if (Object.hasOwn(POSIX_CLASSES, name)) return isInClass ? `${POSIX_CLASSES[name]}` : `[${POSIX_CLASSES[name]}]`;
    return ANCHORS[token] ?? token;
  });
  const shared = [..."ims"].filter((flag) => flags.includes(flag)).join("") + (/\\p\{/i.test(source) ? "u" : "");
  // Compiled alone first, so that a stray `)` cannot close the group around it.
  return new RegExp(`(?<![^])(?:${new RegExp(source, shared).source})(?![^])`, shared);
}
