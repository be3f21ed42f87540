import type { Limits } from "../../expressions/limits.ts";
import { inSlices } from "../../expressions/slices.ts";
import { type FlowSource, readSavedFlow } from "../compile/checked.ts";
import { type Flow, type PackedFlow, unpackSavedFlow } from "../compile/load.ts";
import { ifSmall } from "../read/effort.ts";
import { onThread } from "./threads.ts";

export function loadIfSmall(text: string, limits: Limits): Flow | undefined {
  return ifSmall(text, () => readSavedFlow(text, limits).flow)?.result;
}

/**
 * Takes the text of a stored definition, and what checking it gave if that is still at hand. A graph holds functions,
 * so this thread builds it, in slices.
 */
export async function loadInBackground(text: string, limits: Limits, checked?: PackedFlow): Promise<Flow> {
  const small = checked ? undefined : loadIfSmall(text, limits);
  if (small) return small;
  const { source, ...place }: FlowSource = JSON.parse(text);
  const options = { ...place, limits };
  return inSlices(unpackSavedFlow(checked ?? (await onThread("packSavedFlow", source, options)), source, options));
}
