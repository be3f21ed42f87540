import * as z from "zod/mini";
import type { Evaluate } from "../../engine/kind.ts";
import { RATE_PREFIX } from "../../engine/lock-names.ts";
import type { Rate } from "../../engine/run.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import { asNumber } from "../../expressions/json.ts";
import { about, COUNT, type Shape, settings, TEXT, TIME_LIMIT } from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";
import type { Values } from "../values/values.ts";

export function rateShape(): Shape {
  return settings({
    name: about("Shared by every flow that uses it.", TEXT),
    limit: about("How many may begin in each period.", COUNT),
    per: about("The length of the period, such as 1m.", TIME_LIMIT),
  });
}

export function priorityShape(): Shape {
  const expected = "a whole number from -999999999 to 999999999";
  return z.int(expected).check(z.minimum(-999_999_999, expected), z.maximum(999_999_999, expected));
}

export function readRate(field: Field | undefined, values: Values): Evaluate<Rate> | undefined {
  const named = field?.get("name");
  if (!field || !named) return undefined;
  const name = values.sharedName(named, "a rate's name");
  const count = asNumber(field.get("limit")?.value) ?? 1;
  const windowMs = parseDurationMs(field.get("per")?.text) ?? 0;
  return (step, token) => ({ name: RATE_PREFIX + name(step, token), count, windowMs });
}
