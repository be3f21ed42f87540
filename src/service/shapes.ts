import * as z from "zod";
import { isObject, type Json, type JsonObject } from "../expressions/json.ts";
import { SHA256 } from "../store/blobs/content.ts";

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
export const ENDS = ["succeeded", "failed", "canceled"] as const;
export const RUN_STATUS = z.enum(["running", "paused", "canceling", ...ENDS]);

export const MASKED = z.literal(true).optional().describe("Set if *** stands for a secret in it");

export const TOTAL = z.object({ total: z.int() });
export type Total = z.output<typeof TOTAL>;

export function timeText(atMs: number): string {
  return new Date(atMs).toJSON();
}

export function timeOrNull(atMs: number | undefined): string | null {
  return atMs === undefined ? null : timeText(atMs);
}

export const FILE_REFERENCE = z.object({ name: z.string(), bytes: z.int().min(0), sha256: z.string().regex(SHA256) });
