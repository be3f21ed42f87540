import { groupKind } from "../../engine/kinds/containers.ts";
import { about, type Keys, listOf, mapOf, NAME, type Shape, settings } from "../../expressions/shapes.ts";
import { edgeShape } from "./edge-shape.ts";
import { MISTAKEN, type Verb } from "./verb.ts";

export function bodyKeys(task: Shape): [required: Keys, optional: Keys] {
  return [
    { tasks: about("The tasks inside, which begin with the first.", mapOf(task, NAME)) },
    { edges: about("Edges between them. Default: written order.", listOf(edgeShape())) },
  ];
}

export const group: Verb = {
  shape: (task) =>
    about("Runs tasks as one, so that they share a timeout, retry, lock or finally.", settings(...bodyKeys(task))),
  inside: () => ({}),
  compile: (_setting, { body }) => ({ kind: body?.first ? groupKind(body.first) : MISTAKEN }),
};
