import type { Limits } from "../../expressions/limits.ts";
import { inSlices } from "../../expressions/slices.ts";
import type { FlowSource } from "../compile/checked.ts";
import { type Flow, loadSavedFlow, type PackedFlow, unpackSavedFlow } from "../compile/load.ts";
import { ifSmall } from "../read/allowance.ts";
import { onThread } from "./threads.ts";

/**
 * Takes the text of a stored definition, and what checking it gave if that is still at hand. A graph holds functions,
 * so this thread builds it, in slices.
 */
export async function loadAside(text: string, limits: Limits, checked?: PackedFlow): Promise<Flow> {
  const { source, ...place }: FlowSource = JSON.parse(text);
  const options = { ...place, limits };
  const small = checked ? undefined : ifSmall(source, () => loadSavedFlow(source, options));
  if (small) return small.result;
  return inSlices(unpackSavedFlow(checked ?? (await onThread("packSavedFlow", source, options)), source, options));
}
