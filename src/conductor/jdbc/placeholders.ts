/** In order: quoted text with and without escapes, a quoted name, a word, a line's comment, and what needs a closer look. */
const TOKEN =
  /[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|[\p{L}_][\p{L}\p{N}_$]*|--[^\n\r]*|\$(?:[\p{L}_][\p{L}\p{N}_]*)?\$|\/\*|\?\??/gsu;

/** Writes JDBC's `?` as PostgreSQL's `$1`, outside strings, names and comments. `??` is the operator `?`. */
export function numberPlaceholders(statement: string): { query: string; count: number } {
  const tokens = new RegExp(TOKEN);
  let [query, copied, count] = ["", 0, 0];
  for (let found = tokens.exec(statement); found; found = tokens.exec(statement)) {
    const [token] = found;
    if (token === "/*") tokens.lastIndex = endOfComment(statement, tokens.lastIndex);
    else if (token.startsWith("$")) tokens.lastIndex = endOf(token, statement, tokens.lastIndex);
    else if (token.startsWith("?")) {
      // Without the spaces, `LIMIT?` would become one word.
      query += statement.slice(copied, found.index) + (token === "?" ? ` $${++count} ` : "?");
      copied = tokens.lastIndex;
    }
  }
  return { query: query + statement.slice(copied), count };
}

function endOf(delimiter: string, statement: string, from: number): number {
  const at = statement.indexOf(delimiter, from);
  return at < 0 ? statement.length : at + delimiter.length;
}

/** PostgreSQL's comments nest. */
function endOfComment(statement: string, from: number): number {
  let depth = 1;
  for (const { 0: mark, index } of statement.slice(from).matchAll(/\/\*|\*\//g)) {
    depth += mark === "/*" ? 1 : -1;
    if (depth === 0) return from + index + mark.length;
  }
  return statement.length;
}
