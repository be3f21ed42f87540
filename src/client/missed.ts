// Takes a change through all the events that a trigger has missed, for the command line, the library and the console.

type Page<Count extends string> = Record<Count, number> & { upTo: number | null };

/** Sends the request until the server has none left, and adds up the counts. */
export async function throughMissed<Count extends string>(
  counts: Count[],
  send: (upTo: number | undefined) => Promise<Page<Count>>,
): Promise<Record<Count, number>> {
  const totals = Object.fromEntries(counts.map((name) => [name, 0])) as Record<Count, number>;
  for (let upTo: number | null | undefined; upTo !== null; ) {
    const page: Page<Count> = await send(upTo);
    for (const name of counts) totals[name] += page[name];
    upTo = page.upTo;
  }
  return totals;
}
