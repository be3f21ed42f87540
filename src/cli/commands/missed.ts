// The options of `baton triggers` that are about the events which reached no run.
import { throughMissed } from "../../client/missed.ts";
import type { Client } from "../client.ts";
import { EXIT } from "../exit.ts";
import { hasReader, jsonText, printAnswer, write } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

type Named = { flow: string; trigger: string };
type Options = OptionsOf<"triggers">;

const WAITING = "Waiting for runs to end, because of max_running. If you stop this, the rest are still kept.\n";

export async function fireAgain(
  client: Client,
  named: Named,
  entry: number | "all",
  options: Options,
): Promise<number> {
  if (entry === "all") {
    let hasSaid = false;
    const counts = await throughMissed(["fired", "missed"], async (upTo) => {
      const page = await client.ask("POST /v1/triggers/:flow/:trigger/fire-all", { ...named, upTo });
      const isWaiting = page.upTo !== null && page.fired + page.missed === 0;
      if (isWaiting && !hasSaid) await write(process.stderr, WAITING);
      hasSaid ||= isWaiting;
      return page;
    });
    const left = counts.missed > 0 ? `\nReached no run again, and still kept: ${counts.missed}` : "";
    printAnswer(options, counts, ({ fired }) => `Fired: ${fired}${left}`);
    return counts.missed > 0 ? EXIT.failed : EXIT.succeeded;
  }
  const fired = await client.ask("POST /v1/triggers/:flow/:trigger/fire", { ...named, entry });
  printAnswer(options, fired, ({ outcome, reason, run }) => [outcome, reason, run].filter(Boolean).join(": "));
  return fired.outcome === "skipped" || fired.outcome === "failed" ? EXIT.failed : EXIT.succeeded;
}

export async function discard(client: Client, named: Named, entry: number | "all", options: Options): Promise<void> {
  const which = entry === "all" ? ({ all: true } as const) : { entry };
  const counts = await throughMissed(["discarded"], (upTo) =>
    client.ask("POST /v1/triggers/:flow/:trigger/discard", { ...named, ...which, upTo }),
  );
  printAnswer(options, counts, ({ discarded }) => `Discarded: ${discarded}`);
}

/** Prints what a run would see as `trigger`, or else the bytes that could not be read. */
export async function showEvent(client: Client, named: Named, entry: number, options: Options): Promise<void> {
  const event = await client.ask("GET /v1/triggers/:flow/:trigger/missed/:entry", { ...named, entry });
  if (options.json || event.unreadBytes === null) return printAnswer(options, event, ({ fired }) => jsonText(fired, 2));
  const [flow, trigger] = [named.flow, named.trigger].map(encodeURIComponent);
  for await (const chunk of client.download(`/v1/triggers/${flow}/${trigger}/missed/${entry}/bytes`)) {
    await write(process.stdout, chunk);
    if (!hasReader()) break;
  }
}
