import { isCleanupScope } from "../../engine/cleanup.ts";
import type { Kind, StepView } from "../../engine/kind.ts";
import type { Attempt, Outcome, RunHead } from "../../engine/run.ts";
import { isObject, type Json, member } from "../../expressions/json.ts";

/** Masking their values would hide every "200" or "close" in the run. */
const COMMON_HEADER = /^(date|server|vary|connection|keep-alive|transfer-encoding|cache-control|content-\w+)$/i;

/** A run that a secret task waits for makes that task's output, so all of its own tasks are secret. */
export function isSecretRun({ extra }: RunHead): boolean {
  return extra.secret === true;
}

function isInSecret(step: StepView, { token }: Attempt): boolean {
  const container = step.attempt(token.parent);
  if (!container) return isSecretRun(step.head);
  return isCleanupScope(token) ? isInSecret(step, container) : container.isSecret === true;
}

/** Marks the attempts of a task that has `secret: true`, or that is inside one. */
export function withSecrecy(kind: Kind, isSecret: boolean): Kind {
  return {
    ...kind,
    prepare(step, attempt) {
      if (isSecret || isInSecret(step, attempt)) step.update(attempt, { isSecret: true });
      kind.prepare?.(step, attempt);
    },
  };
}

/** What must be masked of a secret task's outcome. That leaves out what Baton itself has put there. */
export function secretsOf(verb: string | undefined, { output = null, error = "", cause }: Outcome): Json {
  const part = (key: string): Json => member(output, key) ?? null;
  switch (verb) {
    case "http": {
      const headers = part("headers");
      const named = isObject(headers) ? Object.entries(headers) : [];
      return [part("body"), named.flatMap(([name, value]) => (COMMON_HEADER.test(name) ? [] : [value]))];
    }
    // Its error ends with the last line of its log.
    case "run":
      return [output, /^The command (?:exited|was ended) [^:]*: (.*)/s.exec(error)?.[1] ?? null];
    case "llm":
      return [part("text"), part("value"), part("body")];
    case "sql":
      return part("rows");
    case "mcp": {
      const items = [part("content")].flat().filter(isObject);
      return [
        part("text"),
        part("value"),
        items.map(({ type: _type, mimeType: _mimeType, annotations: _notes, ...rest }) => rest),
      ];
    }
    case "approval":
      return [part("fields"), part("comment")];
    // Their own code words their errors, and may quote what it was about to give.
    case "worker":
    case "script":
      return [output, cause ? null : error];
    // Its output is only the id that Baton gave the message.
    case "publish":
      return null;
    // Their outputs are made of others that are masked already.
    case "each":
    case "group":
    case "join":
    case "split":
      return null;
    default:
      return output;
  }
}
