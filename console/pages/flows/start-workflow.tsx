import { type ReactElement, useRef, useState } from "react";
import { useLocation } from "wouter";
import { isObject, type JsonObject, member, parseJson, stringifyJson } from "../../../src/expressions/json.ts";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import { ApiError, call, withQuery } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/form.tsx";
import { runHref } from "../../ui/run-link.tsx";
import { useStartKey } from "./start-key.ts";

/** Each parameter that the definition names, with its template's value or a blank. */
function sampleInput(source: string): string {
  const definition = parseJson(source);
  const [names, template] = [member(definition, "inputParameters"), member(definition, "inputTemplate")];
  const blanks = Object.fromEntries(Array.isArray(names) ? names.map((name) => [name, ""]) : []);
  return stringifyJson({ ...blanks, ...(isObject(template) && template) }, 2);
}

function readInput(text: string): JsonObject {
  try {
    const input = parseJson(text.trim() || "{}");
    if (isObject(input)) return input;
  } catch (error) {
    throw new Error(`The input is not valid JSON. ${(error as Error).message}`);
  }
  throw new Error("The input must be a JSON object.");
}

/** For a Conductor definition, which takes any JSON object and can be started in any version. */
export function StartWorkflow({ flow, onClose }: { flow: DefinitionJson; onClose(): void }): ReactElement {
  const [, navigate] = useLocation();
  const [{ name, version, source, savedAt }] = useState(flow);
  const [key, sent] = [useStartKey(), useRef<string[]>([])];
  const start = useAction(async ({ input = "", correlationId }: Record<string, string | undefined>) => {
    const request = { name, version, input: readInput(input), correlationId: correlationId || undefined };
    // Conductor's API gives the run that has a key whatever its input, so other values need another key.
    const text = stringifyJson(request);
    if (!sent.current.includes(text)) sent.current.push(text);
    return call<string>("POST", withQuery("/api/workflow", { savedAt }), {
      ...request,
      idempotencyKey: `${key} ${sent.current.indexOf(text)}`,
    });
  });
  const isRefused = start.error instanceof ApiError;
  return (
    <Dialog
      title={`Start ${name}`}
      onClose={onClose}
      state={{ ...start, error: isRefused ? start.error : null }}
      action={{
        label: "Start",
        isDisabled: start.isSuccess,
        onSubmit: (fields) => start.mutate(fields, { onSuccess: (id) => navigate(runHref(id)) }),
      }}
    >
      <p className="muted">This runs version {version}.</p>
      <Field label="Input" hint="A JSON object" error={isRefused ? undefined : start.error?.message}>
        <textarea name="input" className="mono" rows={8} spellCheck={false} defaultValue={sampleInput(source)} />
      </Field>
      <Field label="Correlation id (optional)">
        <input name="correlationId" autoComplete="off" />
      </Field>
    </Dialog>
  );
}
