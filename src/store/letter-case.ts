// SQLite lowers only ASCII, and PostgreSQL only what its locale knows. So a statement names the other letters itself.

/** Those that are not the upper case of their lower case. */
const ODD_FORMS = ["ς", "ẞ"];
/** More than any alphabet has. Each nests a call, and databases limit that. Any others match as they were typed. */
const MAX_FORMS = 100;

export function foldCase(text: string): string {
  return text.toLowerCase().replaceAll("ς", "σ");
}

/** A condition with one `?`, and its value: the column fits the pattern in any case. The pattern escapes with `!`. */
export function likeInAnyCase(column: string, pattern: string): [sql: string, value: string] {
  const letters = new Set(pattern.match(/(?!\p{ASCII})\p{Cased}/gu));
  const forms = [...letters].flatMap((letter) =>
    [letter, letter.toUpperCase(), ...ODD_FORMS].filter(
      (form) => form !== foldCase(form) && foldCase(form) === foldCase(letter),
    ),
  );
  let [sql, value] = [column, pattern];
  for (const form of [...new Set(forms)].slice(0, MAX_FORMS)) {
    sql = `REPLACE(${sql}, '${form}', '${foldCase(form)}')`;
    value = value.replaceAll(form, foldCase(form));
  }
  return [`LOWER(${sql}) LIKE LOWER(?) ESCAPE '!'`, value];
}

/** A pattern that only this text fits. */
export function literally(text: string): string {
  return text.replace(/[!%_]/g, "!$&");
}
