import { randomUUID } from "node:crypto";
import { parseAttemptId } from "../../engine/ids.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunJson } from "../../service/runs/run-json.ts";
import { Client } from "../client.ts";
import { operate } from "../operate.ts";
import { readJson, runId } from "../options.ts";
import { printNote } from "../output.ts";
import { filterOf } from "../run-filter.ts";
import { forMatchingRuns, hasFilter, refuseDryRunOfOne } from "../run-pages.ts";
import type { OptionsOf } from "../usage/table.ts";

const DATA = "The signal's data";
const USAGE = "Give either a run and a signal's name, or a signal's name and a filter such as --flow.";

type Word = string | undefined;

export function signal(
  first: Word,
  second: Word,
  third: Word,
  options: OptionsOf<"signal">,
): Promise<number> | Promise<void> {
  const filter = filterOf(options);
  if (!hasFilter(filter)) return signalOne(first, second, third, options);
  if (first === undefined || third !== undefined || parseAttemptId(first)) throw new Refusal("invalid", USAGE);
  const { once = randomUUID().slice(0, 8) } = options;
  const [client, request] = [new Client(options), { ...filter, name: first, data: readJson(DATA, second), once }];
  let isKeyKnown = options.once !== undefined;
  return forMatchingRuns(
    ["Signal", "Signaling", "Signaled"],
    (page) => {
      if (!page.dryRun && !isKeyKnown) {
        printNote(`If this is cut short, repeat it with --once ${once}, so that no run is signaled twice.`);
        isKeyKnown = true;
      }
      return client.ask("POST /v1/runs/signal", { ...request, ...page });
    },
    options,
  );
}

function signalOne(run: Word, name: Word, data: Word, options: OptionsOf<"signal">): Promise<void> {
  if (run === undefined || name === undefined) throw new Refusal("invalid", USAGE);
  refuseDryRunOfOne(options);
  const remark = ({ signals }: RunJson): string | false =>
    signals.includes(name) && `No task waits for "${name}" yet, so it is kept.`;
  const request = { id: runId(run), name, data: readJson(DATA, data), once: options.once };
  return operate("POST /v1/runs/:id/signal", request, options, remark);
}
