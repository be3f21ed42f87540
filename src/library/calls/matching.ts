import { countMatching, MAX_RATE, matchingPages, type PageRequest } from "../../client/matching.ts";
import { moment } from "../../client/moment.ts";
import { BatonError } from "../errors.ts";
import type { Transport } from "../transport.ts";
import type { ChangedRuns, MatchingOptions, RunFilter } from "../types.ts";

/** The filter as the routes take it. The server checks the rest. */
export function filterRequest({ virtualClock }: Transport, given: RunFilter = {}): object {
  const { since, until, endedSince, endedUntil, input, ...filter } = given;
  const nowMs = virtualClock?.now();
  const pairs = (values?: object): string[] | undefined =>
    values && Object.entries(values).map(([name, value]) => `${name}=${value}`);
  const started = { since: moment(since, nowMs), until: moment(until, nowMs) };
  const ended = { endedSince: moment(endedSince, nowMs), endedUntil: moment(endedUntil, nowMs) };
  return { ...filter, ...started, ...ended, input: pairs(input), label: pairs(filter.label) };
}

/** `send` posts the filter and a page to the change's route. A dry run says of each run whether it would be refused. */
export async function changeMatching<Run extends ChangedRuns["runs"][number]>(
  transport: Transport,
  filter: RunFilter,
  // The pauses between pages take real time.
  { rate = transport.virtualClock && MAX_RATE, dryRun, signal }: MatchingOptions,
  send: (request: object) => Promise<{ total: number; runs: Run[] }>,
): Promise<{ total: number; runs: Run[] }> {
  const request = typeof filter === "object" && filter !== null ? filterRequest(transport, filter) : {};
  if (
    Object.values(request)
      .flat()
      .every((value) => value === undefined)
  )
    throw new BatonError("invalid", "Give a filter, such as { flow }.");
  if (rate !== undefined && !(Number.isInteger(rate) && rate >= 1 && rate <= MAX_RATE))
    throw new BatonError("invalid", `Give a rate that is a whole number from 1 to ${MAX_RATE}.`);
  const sendPage = (page: PageRequest): ReturnType<typeof send> => send({ ...request, ...page });
  const counted = await countMatching(sendPage);
  const runs: Run[] = [];
  for await (const page of matchingPages(sendPage, counted, { rate, dryRun, signal })) runs.push(...page);
  return { total: counted.total, runs };
}
