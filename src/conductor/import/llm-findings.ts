import { providerSecret, secretToSet, usualApi } from "../llm/provider.ts";
import { lacking, unhonoured } from "../llm/unhonoured.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { differs, type Finding, unsupported } from "./finding.ts";

/** Conductor asks these through APIs of their own. */
const OTHER_API = /^conductor_llm_(anthropic|bedrock|cohere|gemini|google_gemini|vertex_ai)$/;

export function* llmFindings(task: Pick<WorkflowTask, "type" | "inputParameters">): Generator<Finding> {
  const [{ type, inputParameters: input }, secret] = [task, secretToSet(task)];
  const refused = unhonoured(input);
  if (refused.length > 0)
    yield unsupported(type, `Baton fails the task, since it does not support ${refused.join(", ")}`);
  else if (OTHER_API.test(secret))
    yield unsupported(
      type,
      `Baton lacks the API of ${input.llmProvider}. It waits for a worker, unless the secret ${secret} names an OpenAI-compatible endpoint`,
    );
  else yield differs(`Baton runs it once the secret ${secret} is set, and otherwise leaves it to a worker`);
  const unplaced = secret === providerSecret(input) ? lacking(input, usualApi(secret)) : [];
  if (unplaced.length > 0)
    yield differs(
      `It fails for ${unplaced.join(", ")} unless ${secret} names another "api", where Conductor ignores that`,
    );
  if (Object.keys(input.promptVariables ?? {}).length > 0)
    yield differs("promptVariables do not fill text that comes from a task's output or a variable");
}
