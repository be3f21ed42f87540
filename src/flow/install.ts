import type { Needs } from "../service/needs.ts";
import { FLOW, FlowDialect, type FlowNeeds } from "./dialect.ts";
import { FlowTriggers } from "./flow-triggers.ts";

/** Gives a namespace flows whose triggers fire. */
export function installFlows(needs: Needs): void {
  const flows = new FlowDialect(needs);
  flows.triggers = new FlowTriggers(needs, flows);
  needs.definitions.register(flows);
}

export function withFlows(needs: Needs): FlowNeeds {
  return { ...needs, flows: needs.definitions.dialect(FLOW) as FlowDialect };
}
