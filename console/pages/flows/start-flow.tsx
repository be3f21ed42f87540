import { type ReactElement, useState } from "react";
import { useLocation } from "wouter";
import { type Json, member, stringifyJson } from "../../../src/expressions/json.ts";
import type { Input } from "../../../src/flow/declarations.ts";
import type { FlowJson } from "../../../src/server/routes/flows.ts";
import type { RunJson } from "../../../src/server/run-json.ts";
import { call, path } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/form.tsx";

const HINTS: Record<Input["type"], string> = {
  string: "Text",
  number: "A number",
  integer: "A whole number",
  boolean: "True or false",
  object: "A JSON object",
  array: "A JSON array",
  any: "Text or JSON",
};

function textOf(value: Json | undefined, indent?: number): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : stringifyJson(value, indent);
}

interface InputFieldProps {
  name: string;
  input: Input;
  /** What it is if left alone. */
  usual: Json | undefined;
  typed: string | undefined;
  onType(text: string): void;
}

function InputField({
  name,
  input: { type, description, choices },
  usual,
  typed,
  onType,
}: InputFieldProps): ReactElement {
  const options = (choices ?? (type === "boolean" ? [true, false] : undefined))?.map((choice) => textOf(choice));
  const usualText = textOf(usual, options ? undefined : 2);
  const props = {
    value: typed ?? usualText,
    // The server decides, since a trigger may work the value out.
    "aria-required": usual === undefined,
    onChange: ({ target }: { target: { value: string } }) => onType(target.value),
  };
  function control(): ReactElement<{ id?: string }> {
    if (options) {
      return (
        <select {...props}>
          {!options.includes(usualText) && <option value="">{usual === undefined ? "Choose…" : "None"}</option>}
          {options.map((option) => (
            <option key={option} value={option}>
              {option}
            </option>
          ))}
        </select>
      );
    }
    if (type === "object" || type === "array" || usualText.includes("\n"))
      return (
        <textarea {...props} className="mono" rows={Math.min(8, usualText.split("\n").length + 1)} spellCheck={false} />
      );
    return <input {...props} autoComplete="off" placeholder={type === "string" ? undefined : usualText} />;
  }
  const label = (
    <>
      {name} {usual === undefined && <span className="muted">(required)</span>}
    </>
  );
  return (
    <Field label={label} hint={[description, !options && HINTS[type]].filter(Boolean).join(" · ")}>
      {control()}
    </Field>
  );
}

export function StartFlow({ flow, onClose }: { flow: FlowJson; onClose(): void }): ReactElement {
  const [, navigate] = useLocation();
  const triggers = Object.entries(flow.triggers);
  const [trigger, setTrigger] = useState(
    (triggers.find(([, { kind }]) => kind === "manual") ?? triggers[0])?.[0] ?? "",
  );
  const [typed, setTyped] = useState<ReadonlyMap<string, string>>(new Map());
  // Trying again after an answer was lost must not start a second run. `randomUUID` would need HTTPS.
  const [once] = useState(() => `console ${crypto.getRandomValues(new Uint32Array(4)).join("-")}`);
  const { confirm, description, input: given } = flow.triggers[trigger] ?? {};

  const start = useAction((confirmed: boolean) => {
    // What is left alone is not sent, so that the trigger's value or the default keeps its exact type.
    const isGiven = ([name, text]: [string, string]): boolean => {
      const { type, choices } = flow.inputs[name] ?? {};
      return text !== "" || (choices ? choices.includes("") : type === "string");
    };
    const textInput = Object.fromEntries([...typed].filter(isGiven));
    return call<RunJson>("POST", "/v1/runs", { flow: flow.name, trigger, textInput, confirmed, once });
  });

  return (
    <Dialog
      title={`Start ${flow.name}`}
      onClose={onClose}
      state={start}
      action={{
        label: "Start",
        onSubmit: ({ confirmed }) =>
          start.mutate(confirmed !== undefined, { onSuccess: ({ id }) => navigate(path`/runs/${id}`) }),
      }}
    >
      <div className="stack start-fields">
        <p className="muted">This runs version {flow.version}, the latest.</p>
        {triggers.length > 1 && (
          <Field label="Trigger" hint={description ?? "Where the run enters the flow"}>
            <select value={trigger} onChange={({ target }) => setTrigger(target.value)}>
              {triggers.map(([name, { kind }]) => (
                <option key={name} value={name}>
                  {name} ({kind})
                </option>
              ))}
            </select>
          </Field>
        )}
        {Object.entries(flow.inputs).map(([name, input]) => (
          <InputField
            key={name}
            name={name}
            input={input}
            usual={given && Object.hasOwn(given, name) ? member(given, name) : input.default}
            typed={typed.get(name)}
            onType={(text) => setTyped(new Map(typed).set(name, text))}
          />
        ))}
      </div>
      {confirm && (
        <label key={trigger} className="notice warn start-confirm">
          <input type="checkbox" name="confirmed" required />
          <span>{trigger} asks first. Yes, start it.</span>
        </label>
      )}
    </Dialog>
  );
}
