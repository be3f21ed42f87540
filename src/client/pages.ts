import { Refusal } from "../runtime/refusal.ts";

const PAGE_SIZE = 200;

/** Reads a list that is paged by `before`. */
export async function readNewest<Item extends { id: string }>(
  readPage: (page: { limit: number; before?: string }) => Promise<Item[]>,
  count = 100,
  before?: string,
): Promise<Item[]> {
  if (!(count >= 1)) throw new Refusal("invalid", '"count" must be at least 1.');
  const found: Item[] = [];
  while (found.length < count) {
    const limit = Math.min(PAGE_SIZE, count - found.length);
    const page = await readPage({ limit, before: found.at(-1)?.id ?? before });
    found.push(...page);
    // A short page is not the last if its items were large.
    if (page.length === 0) break;
  }
  return found;
}
