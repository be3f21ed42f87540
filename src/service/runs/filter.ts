import * as z from "zod";
import type { Principal } from "../../access/principal.ts";
import { runId } from "../../engine/ids.ts";
import { keyName, labelHash } from "../../store/run-labels.ts";
import type { Condition } from "../../store/search.ts";
import { WHOLE_NUMBER } from "../request.ts";
import { RUN_STATUS } from "../shapes.ts";
import { splitKeyed, visibleTo } from "./find.ts";

const MOMENT = z
  .union(
    [z.iso.datetime({ offset: true }), z.iso.date()],
    "Expected a date such as 2030-01-31, or a time with its zone",
  )
  .transform(Date.parse);
/** A called run gets its id from its caller, a moment before it starts. One that an outage held up longer counts from then. */
const MAX_START_LAG_MS = 3_600_000;
/** Fewer digits would match ids by chance. */
const PART_OF_ID = /^[0-9a-f-]{8,36}$/i;
const PAIR = z.string().regex(/^[^=]+=/, "Expected name=value");
const PAIRS = z.union([PAIR, z.array(PAIR).max(20)], "Expected name=value").optional();

/** The same in a query and in a body. */
export const RUN_FILTER = z.strictObject({
  flow: z.string().optional(),
  dialect: z.string().optional().describe("flow or conductor, which may each have a definition of one name"),
  beforeVersion: z
    .union([z.int().min(0), WHOLE_NUMBER], "Expected a whole number")
    .optional()
    .describe("Has an older version than this"),
  status: RUN_STATUS.optional(),
  trigger: z.string().optional(),
  since: MOMENT.optional().describe("Started at or after"),
  until: MOMENT.optional().describe("Started before"),
  endedSince: MOMENT.optional().describe("Ended at or after"),
  endedUntil: MOMENT.optional().describe("Ended before"),
  input: PAIRS.describe("name=value, for each input that must match"),
  label: PAIRS.describe("name=value, for each label that must match exactly"),
  text: z
    .string()
    .min(1)
    .max(1000)
    .optional()
    .describe(
      "Found in the input, output or correlation id, or at either end of the id. It may be name=value or FLOW/KEY",
    ),
  acknowledged: z
    .union([z.boolean(), z.enum(["true", "false"]).transform((text) => text === "true")], "Expected true or false")
    .optional()
    .describe("Only failed runs, which have been acknowledged or have not"),
  before: z.guid("Expected a run's whole id").toLowerCase().optional().describe("The last id of the page before"),
});

/** Ids begin with their time and are in every index of runs, which the time of the start is not. */
export function idMade(is: ">=" | "<", atMs: number): Condition {
  return { is, field: "run.id", value: runId(Math.max(atMs, 0), "") };
}

export function conditionOf(filter: z.output<typeof RUN_FILTER>, caller: Principal): Condition {
  const { flow, dialect, status, trigger, since, until, endedSince, endedUntil, input, text, before } = filter;
  const of = pairsOf(input).map(([key, value]): Condition => ({ is: "pair", field: "run.input", key, value }));
  for (const pair of pairsOf(filter.label)) of.push({ is: "indexed", hash: labelHash(caller.namespace, ...pair) });
  if (flow !== undefined) of.push({ is: "in", field: "run.flow", values: [flow] });
  if (dialect !== undefined) of.push({ is: "in", field: "run.dialect", values: [dialect] });
  if (filter.beforeVersion !== undefined) of.push({ is: "<", field: "run.flowVersion", value: filter.beforeVersion });
  if (status) of.push({ is: "in", field: "run.status", values: [status] });
  if (trigger !== undefined) of.push({ is: "pair", field: "run.marked.record", key: "own trigger", value: trigger });
  if (since !== undefined) {
    const isLater: Condition = {
      is: "any",
      of: [idMade(">=", since), { is: ">=", field: "run.createdAt", value: since }],
    };
    of.push(idMade(">=", since - MAX_START_LAG_MS), isLater);
  }
  if (until !== undefined) of.push(idMade("<", until), { is: "<", field: "run.createdAt", value: until });
  if (before) of.push({ is: "<", field: "run.id", value: before });
  if (endedSince !== undefined) of.push({ is: ">=", field: "run.endedAt", value: endedSince });
  if (endedUntil !== undefined) of.push({ is: "<", field: "run.endedAt", value: endedUntil });
  if (filter.acknowledged !== undefined) of.push(isAcknowledged(filter.acknowledged));
  if (text) of.push(hasText(text, caller));
  return { is: "all", of: [visibleTo(caller), ...of] };
}

function pairsOf(given: string | string[] = []): [name: string, value: string][] {
  return [given].flat().map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]);
}

function isAcknowledged(is: boolean): Condition {
  const field = "run.unacknowledged";
  const mark: Condition = is ? { is: "unset", field } : { is: "in", field, values: [1] };
  return { is: "all", of: [{ is: "in", field: "run.status", values: ["failed"] }, mark] };
}

function hasText(text: string, { namespace }: Principal): Condition {
  const payloads = ["run.input", "run.output"] as const;
  const of = [...payloads, "run.reference" as const].map(
    (field): Condition => ({ is: "like", field, parts: ["", text, ""] }),
  );
  // A long correlation id is stored shortened.
  of.push({ is: "in", field: "run.reference", values: [text] });
  // Lists show inputs as name=value, and people search for what they see.
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(text)?.map((part) => part.trim()) ?? [];
  if (key) of.push(...payloads.map((field): Condition => ({ is: "pair", field, key, value })));
  if (key) of.push({ is: "indexed", hash: labelHash(namespace, key, value) });
  const keyed = splitKeyed(text);
  if (keyed) of.push({ is: "indexed", hash: keyName(namespace, ...keyed) });
  if (PART_OF_ID.test(text))
    of.push({ is: "like", field: "run.id", parts: [text, ""] }, { is: "like", field: "run.id", parts: ["", text] });
  return { is: "any", of };
}
