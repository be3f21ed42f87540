import type { z } from "zod";
import { tryParseJson } from "../expressions/json.ts";

/** A secret is a JSON map, or else the value of its main key. The errors quote none of it. */
export function secretReader<Shape extends z.ZodType>(shape: Shape, main: string): (secret: string) => z.output<Shape> {
  return (secret) => {
    const text = secret.trim();
    const given = text.startsWith("{") ? tryParseJson(text) : { [main]: text };
    if (given === undefined) throw new Error("Its secret is not valid JSON");
    const { data, error } = shape.safeParse(given);
    if (!error) return data;
    const problems = error.issues.map(({ path, message }) => [...path.slice(0, 1), message].join(": "));
    throw new Error(`Its secret is not valid. ${problems.join(". ")}`);
  };
}
