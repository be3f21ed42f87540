import { payload, readShape } from "../schemas/fields.ts";
import { setVariables } from "../variables.ts";
import type { Routes } from "./call.ts";
import { viewOf, withWorkflow } from "./lookup.ts";

export const VARIABLE_ROUTES: Routes = {
  "POST /workflow/:id/variables": (call) => {
    const variables = readShape(payload, call.json());
    return withWorkflow(call, call.segment("id"), (live) => {
      setVariables(live, variables, call.principal.name);
      return viewOf(live, true);
    });
  },
};
