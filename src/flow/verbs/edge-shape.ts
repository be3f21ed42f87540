import {
  ANYTHING,
  about,
  BOOLEAN,
  either,
  mapOf,
  NAME,
  oneOf,
  type Shape,
  STRING,
  settings,
  TEXT,
} from "../../expressions/shapes.ts";

export function edgeShape(): Shape {
  return either(
    '"a -> b", or a map with "from" and "to"',
    about("a -> b -> c: each is followed by the next when it succeeds.", STRING),
    settings(
      { from: about("A task or a trigger.", TEXT), to: about("A task.", TEXT) },
      {
        on: about("How `from` must have ended. Default: succeeded.", oneOf("succeeded", "failed", "completed")),
        if: about("JavaScript, with no ${{ }}, that must give true.", either("an expression", STRING, BOOLEAN)),
        set: about("Variables to change as the token crosses: JavaScript, with no ${{ }}.", mapOf(ANYTHING, NAME)),
      },
    ),
  );
}
