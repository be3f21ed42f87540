// SQLite lowers only ASCII, and PostgreSQL only what its locale knows. So a statement names the other letters itself.

/** Those that are not the upper case of their lower case. */
const ODD_FORMS = ["ς", "ẞ"];
/** More than any alphabet has. Each nests a call, and databases limit that. Any others match as they were typed. */
const MAX_FORMS = 100;

export function foldCase(text: string): string {
  return text.toLowerCase().replaceAll("ς", "σ");
}

/** The same for texts that differ only in case, or in whether accents are composed with their letters. */
export function searchForm(text: string): string {
  return foldCase(text).normalize();
}

/** A condition with one `?`, and its value: the column fits the pattern, as `searchForm` sees it. The pattern escapes with `!`. */
export function likeInAnyCase(column: string, pattern: string): [sql: string, value: string] {
  const letters = [...new Set(pattern.match(/\p{L}\p{M}+|(?!\p{ASCII})[\p{L}\p{Cased}]/gu))];
  const cases = letters.flatMap((letter) =>
    [letter, letter.normalize(), letter.toUpperCase().normalize(), ...ODD_FORMS].filter(
      (form) => searchForm(form) === searchForm(letter),
    ),
  );
  const decomposed = cases
    .flatMap((form) => [form, foldCase(form)].map((each) => each.normalize("NFD")))
    .filter((form) => /\p{M}/u.test(form));
  const forms = [...new Set([...cases, ...decomposed])].filter((form) => form !== searchForm(form)).slice(0, MAX_FORMS);
  let [sql, value] = [column, pattern];
  // A letter with two accents begins like that with one.
  for (const form of forms.sort((a, b) => b.length - a.length)) {
    sql = `REPLACE(${sql}, '${form}', '${searchForm(form)}')`;
    value = value.replaceAll(form, searchForm(form));
  }
  return [`LOWER(${sql}) LIKE LOWER(?) ESCAPE '!'`, value];
}

/** A pattern that only this text fits. */
export function literally(text: string): string {
  return text.replace(/[!%_]/g, "!$&");
}
