// A file's mark is deleted once the host that had the file has not found it for the whole retention.
import type { Store } from "../../store/store.ts";
import { MARKS_PER_PAGE, type Mark, type MarkPlace } from "../../store/triggers.ts";
import type { MarkedFile } from "./sightings.ts";

/** As `eventOf` names a mark. */
const MARK = /^(?:passed over )?(?:([^/]+):)?(\/.*)$/s;

/** The next page of the marks of an agent's files, or of the servers', in these views. `next` is missing once all have been seen. */
export async function markedFiles(
  stores: Store[],
  agent: string | undefined,
  after: MarkPlace | undefined,
): Promise<{ files: MarkedFile[]; next?: MarkPlace }> {
  const pages = await Promise.all(stores.map(({ triggers }) => triggers.marksAfter(after)));
  // No page has left out a mark that comes before any of these.
  const marks = pages
    .flat()
    .sort((a, b) => (a.place.join("\0") < b.place.join("\0") ? -1 : 1))
    .slice(0, MARKS_PER_PAGE);
  const files = marks.flatMap(({ trigger, name, isMissing }) => {
    const [, host, path] = MARK.exec(name) ?? [];
    return path !== undefined && host === agent ? { trigger, name, path, isMissing } : [];
  });
  return { files, next: marks.at(-1)?.place };
}

/** Takes what `lookFor` has found on that host. */
export async function noteFiles(
  store: Store,
  agent: string | undefined,
  files: Mark[],
  times: { nowMs: number; beforeMs: number },
): Promise<void> {
  const own = files.filter(({ name }) => MARK.exec(name)?.[1] === agent);
  if (own.length === 0) return;
  await store.transaction(async ({ triggers }) => {
    for (const file of own) await triggers.noteFile(file, times);
  });
}
