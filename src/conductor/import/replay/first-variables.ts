import { isDeepStrictEqual } from "node:util";
import { type JsonObject, member } from "../../../expressions/json.ts";
import type { WorkflowDef } from "../../schemas/definitions.ts";
import type { Recording } from "./recording.ts";

/**
 * Until a run first waits, Conductor writes its variables into the run's copy of the definition too. The registered
 * definition still has those that it began with. Without one, they are guessed to have been unset.
 */
export function firstVariables(
  { workflowDefinition: { name, version, variables }, tasks }: Recording,
  workflows: readonly WorkflowDef[],
): { variables: JsonObject; isGuess: boolean } {
  const settings = tasks.filter(({ taskType }) => taskType === "SET_VARIABLE").map(({ inputData }) => inputData);
  const registered = workflows.find((def) => def.name === name && def.version === version);
  let isGuess = false;
  const entries = Object.entries(variables).flatMap(([key, value]) => {
    if (!settings.some((setting) => isDeepStrictEqual(member(setting, key), value))) return [[key, value]];
    isGuess ||= !registered;
    const first = member(registered?.variables, key);
    return first === undefined ? [] : [[key, first]];
  });
  return { variables: Object.fromEntries(entries), isGuess };
}
