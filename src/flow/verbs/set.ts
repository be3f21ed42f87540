import { instantKind } from "../../engine/kinds/instant.ts";
import { ANYTHING, about, mapOf, NAME } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

export const set: Verb = {
  shape: () => about("Sets variables. Values may hold ${{ }}.", mapOf(ANYTHING, NAME)),
  compile(setting, { values }) {
    const changes = values.assignments(setting, "json");
    const kind = instantKind((step, { token, isSecret }) => {
      const vars = changes(step, token);
      if (isSecret) step.hide(vars);
      step.setVars(vars);
      return { status: "succeeded" };
    });
    return { kind };
  },
};
