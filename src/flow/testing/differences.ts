import { isObject, type Json, member } from "../../expressions/json.ts";
import { type Mask, NO_MASK } from "../../expressions/mask.ts";
import { canonical, show } from "../values/values.ts";

export const MAX_TOLD = 10;

/** A line for each place where they differ. Values are masked before they are cut short, which could split a secret. */
export function compareValues(
  place: string,
  expected: Json | undefined,
  actual: Json | undefined,
  mask: Mask = NO_MASK,
): string[] {
  if (isObject(expected) && isObject(actual)) {
    const keys = new Set([...Object.keys(expected), ...Object.keys(actual)]);
    return [...keys].flatMap((key) =>
      compareValues(`${place}.${mask.text(key)}`, member(expected, key), member(actual, key), mask),
    );
  }
  if (Array.isArray(expected) && Array.isArray(actual)) {
    const longer = expected.length > actual.length ? expected : actual;
    return longer.flatMap((_, index) => compareValues(`${place}[${index}]`, expected[index], actual[index], mask));
  }
  const [wanted, found] = [expected, actual].map((value) => (value === undefined ? "nothing" : show(mask.json(value))));
  return canonical(expected) === canonical(actual) ? [] : [`${place}: expected ${wanted}, but got ${found}`];
}
