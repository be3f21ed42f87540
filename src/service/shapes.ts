import * as z from "zod";
import { isObject, type Json, type JsonObject } from "../expressions/json.ts";

// Payloads are checked in place. A copy made by the schema would lose exact numbers and keys such as `__proto__`.
export const JSON_VALUE = z.custom<Json>();
export const JSON_OBJECT = z.custom<JsonObject>(isObject, "Expected an object").meta({ type: "object" });
export const TEXTS = z
  .custom<Record<string, string>>(
    (value) => isObject(value) && Object.values(value).every((text) => typeof text === "string"),
    "Expected an object of strings",
  )
  .meta({ type: "object", additionalProperties: { type: "string" } });

export const NOTHING = z.strictObject({});
export const TIME = z.string().meta({ format: "date-time" });
/** A time that the caller was given, and names again. It is read as milliseconds. */
export const SEEN_TIME = z.iso
  .datetime({ offset: true })
  .transform((text) => Date.parse(text))
  .optional();
export const NOTE = z.string().max(10_000);
const TEXT_OR_NULL = z.string().nullable();
const ENDS = ["succeeded", "failed", "canceled"] as const;
export const RUN_STATUS = z.enum(["running", "paused", "canceling", ...ENDS]);

export const MASKED = z.literal(true).optional().describe("Set if *** stands for a secret in it");

const ENDING = {
  masked: MASKED,
  output: JSON_VALUE,
  error: TEXT_OR_NULL,
  cause: z.enum(["timeout", "lost"]).nullable(),
  lateAt: TIME.nullable().describe("When it passed its warn_after"),
  lock: z.object({ name: z.string(), stage: z.enum(["wanted", "held"]) }).nullable(),
};

export const RUN_SUMMARY = z.object({
  id: z.string(),
  flow: z.string(),
  version: z.int(),
  trigger: z.string(),
  status: RUN_STATUS,
  input: JSON_OBJECT,
  ...ENDING,
  parent: TEXT_OR_NULL,
  startedAt: TIME,
  resumedAt: TIME.nullable().describe("When it was last resumed or retried"),
  endedAt: TIME.nullable(),
});

export const ATTEMPT = z.object({
  id: z.string(),
  task: z.string(),
  status: z.enum(["waiting", "queued", "running", "canceling", ...ENDS]),
  ...ENDING,
  handled: z.boolean().describe("It failed, and an edge carried the token on"),
  retries: z.int(),
  within: TEXT_OR_NULL.describe("The attempt of the each, group or finally that it is directly in"),
  item: z.int().nullable().describe("Its index in the nearest each around it"),
  cleanup: z.boolean().describe("It is part of a finally"),
  items: z
    .object({ total: z.int(), succeeded: z.int(), failed: z.int(), running: z.int(), waiting: z.int() })
    .nullable()
    .describe("The counts of an each"),
  approval: z.object({ prompt: z.string(), fields: JSON_OBJECT }).nullable().describe("What it asks, while it waits"),
  signal: TEXT_OR_NULL.describe("The signal that it waits for"),
  resolved: z.object({ as: z.enum(["completed", "failed", "skipped"]), by: z.string(), reason: z.string() }).nullable(),
  queue: TEXT_OR_NULL,
  worker: TEXT_OR_NULL,
  agent: TEXT_OR_NULL,
  child: TEXT_OR_NULL,
  startedAt: TIME.nullable(),
  dueAt: TIME.nullable().describe("When a retry begins or a delay ends"),
  endedAt: TIME.nullable(),
});

export const RUN = RUN_SUMMARY.extend({
  signals: z.array(z.string()).describe("Those that came early and are kept, by name"),
  attempts: z.array(ATTEMPT),
});

export const TOTAL = z.object({ total: z.int() });
export type Total = z.output<typeof TOTAL>;
