import { instantKind } from "../../engine/kinds/instant.ts";
import { ANYTHING, about, mapOf, NAME } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

export const set: Verb = {
  shape: () => about("Sets variables. Values may hold ${{ }}.", mapOf(ANYTHING, NAME)),
  compile(setting, { values }) {
    const changes = values.assignments(setting, "json");
    const kind = instantKind((step, { token }) => {
      step.setVars(changes(step, token));
      return { status: "succeeded" };
    });
    return { kind };
  },
};
