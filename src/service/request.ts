import * as z from "zod";
import { isObject, keysOf } from "../expressions/json.ts";
import { isTooLargeForAllMistakes } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";

const MAX_FIELDS = 5000;
const MAX_WAIT_MS = 60_000;

export const WHOLE_NUMBER = z
  .string()
  .regex(/^\d{1,15}$/, "Expected a whole number")
  .transform(Number);
export const WAIT_MS = WHOLE_NUMBER.pipe(z.number().max(MAX_WAIT_MS)).default(0);

export function countUpTo(most: number): z.ZodPipe<typeof WHOLE_NUMBER, z.ZodNumber> {
  return WHOLE_NUMBER.pipe(z.number().min(1).max(most));
}

/** Reads a request's body or query, or refuses it with every mistake named. */
export function read<Shape extends z.ZodType>(shape: Shape, given: unknown): z.output<Shape> {
  // The schema would name each one that it does not know.
  if (isObject(given) && keysOf(given).length > MAX_FIELDS)
    throw new Refusal("invalid", `The request is not valid. It has more than ${MAX_FIELDS} fields.`);
  const context = { error: wordChoices, abortEarly: isTooLargeForAllMistakes(given) };
  const result = shape.safeParse(given, context);
  if (result.success) return result.data;
  const mistakes = result.error.issues
    .flatMap(ofLikelyChoice)
    .map(({ path, message }) => (path.length ? `${path.join(".")}: ` : "") + message);
  throw new Refusal("invalid", `The request is not valid. ${mistakes.join("; ")}`);
}

function wordChoices(issue: z.core.$ZodRawIssue): string | undefined {
  return issue.code === "invalid_value" ? `Expected one of ${issue.values.join(", ")}` : undefined;
}

/** Of a union's choices, the one of the right type knows best what is wrong. */
function ofLikelyChoice(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== "invalid_union" || issue.path.length > 0) return [issue];
  const isOfType = (issues: z.core.$ZodIssue[]): boolean =>
    !issues.some(({ code, path }) => code === "invalid_type" && path.length === 0);
  return issue.errors.find(isOfType) ?? issue.errors[0] ?? [issue];
}
