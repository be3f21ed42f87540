import { unescape as percentDecode } from "node:querystring";

/** What a driver or its server said, without the password of the URL that it was given. */
export function describeDriverError(error: unknown, url: string): string {
  const { message, code } = error as NodeJS.ErrnoException;
  // A host that refuses on several addresses gives an error with no message.
  const said = message || String(code);
  if (!URL.canParse(url)) return said;
  const { password, searchParams } = new URL(url);
  const spellings = [password, percentDecode(password), searchParams.get("password")];
  return spellings.reduce<string>((text, spelling) => (spelling ? text.replaceAll(spelling, "***") : text), said);
}

/** A host with several addresses fails with an error for each, and has no message of its own. */
export function lastDialError(error: unknown): NodeJS.ErrnoException {
  return error instanceof AggregateError ? error.errors.at(-1) : (error as Error);
}
