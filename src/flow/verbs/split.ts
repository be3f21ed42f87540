import { splitKind } from "../../engine/kinds/split.ts";
import { about, optionalSettings } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

export const split: Verb = {
  shape: () => about("Starts a branch on every satisfied edge that leaves it. Write {}.", optionalSettings({})),
  // `connectSplits` gives it its branches once the edges are known.
  compile: () => ({ kind: splitKind([]) }),
};
