import { payload, readShape } from "../schemas/fields.ts";
import { setVariables } from "../variables.ts";
import type { Routes } from "./call.ts";
import { changeWorkflow, viewOf } from "./lookup.ts";

export const VARIABLE_ROUTES: Routes = {
  "POST /workflow/:id/variables": (call) => {
    const variables = readShape(payload, call.json());
    return changeWorkflow(
      call,
      call.segment("id"),
      (live) => setVariables(live, variables, call.principal.name),
      (sent) => viewOf(sent, true),
    );
  },
};
