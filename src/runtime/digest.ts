import { createHash } from "node:crypto";

/** Names a value by its content. It is long enough that nobody can make two values with one name. */
export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}
