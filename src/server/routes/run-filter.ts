import * as z from "zod";
import { type Grant, reachCondition } from "../../runtime/principal.ts";
import type { Condition } from "../../store/search.ts";
import { RUN_STATUS } from "../shapes.ts";

const MOMENT = z
  .union(
    [z.iso.datetime({ offset: true }), z.iso.date()],
    "Expected a date such as 2030-01-31, or a time with its zone",
  )
  .transform(Date.parse);
const PAIR = z.string().regex(/^[^=]+=/, "Expected name=value");

/** The same in a query and in a body. */
export const RUN_FILTER = z.strictObject({
  flow: z.string().optional(),
  status: RUN_STATUS.optional(),
  trigger: z.string().optional(),
  since: MOMENT.optional().describe("Started at or after"),
  until: MOMENT.optional().describe("Started before"),
  input: z
    .union([PAIR, z.array(PAIR).max(20)], "Expected name=value")
    .optional()
    .describe("name=value, for each input that must match"),
  text: z.string().min(1).max(1000).optional().describe("Found in the input or output"),
  before: z.guid("Expected a run's whole id").toLowerCase().optional().describe("The last id of the page before"),
});

export function conditionOf(
  { flow, status, trigger, since, until, input = [], text, before }: z.output<typeof RUN_FILTER>,
  caller: Grant,
): Condition {
  const of = [input].flat().map((pair): Condition => {
    const at = pair.indexOf("=");
    return { is: "pair", field: "run.input", key: pair.slice(0, at), value: pair.slice(at + 1) };
  });
  if (flow !== undefined) of.push({ is: "in", field: "run.flow", values: [flow] });
  if (status) of.push({ is: "in", field: "run.status", values: [status] });
  if (trigger !== undefined) of.push({ is: "pair", field: "run.record", key: "trigger", value: trigger });
  if (since !== undefined) of.push({ is: ">=", field: "run.createdAt", value: since });
  if (until !== undefined) of.push({ is: "<", field: "run.createdAt", value: until });
  if (before) of.push({ is: "<", field: "run.id", value: before });
  if (text) {
    const fields = ["run.input", "run.output"] as const;
    of.push({ is: "any", of: fields.map((field) => ({ is: "like", field, parts: ["", text, ""] })) });
  }
  return { is: "all", of: [reachCondition(caller), ...of] };
}
