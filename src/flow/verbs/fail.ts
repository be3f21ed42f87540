import { instantKind } from "../../engine/kinds/instant.ts";
import { about, TEXT } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

export const fail: Verb = {
  shape: () => about("Fails with this message.", TEXT),
  compile(setting, { values }) {
    const message = values.text(setting);
    return {
      reportsFailure: true,
      kind: instantKind((step, { token }) => ({ status: "failed", error: message(step, token) })),
    };
  },
};
