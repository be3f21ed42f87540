import type { ReactElement } from "react";
import { type Json, type JsonObject, member, stringifyJson } from "../../src/expressions/json.ts";
import type { Input } from "../../src/flow/values/declarations.ts";
import { Field } from "./form.tsx";

/** By name, the text of each field that was touched. */
export type Typed = ReadonlyMap<string, string>;

const COMPUTED = "Left blank, the trigger works it out";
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
  isComputed: boolean;
  typed: string | undefined;
  error: string | undefined;
  onType(text: string): void;
}

function InputField({
  name,
  input: { type, description, choices },
  usual,
  isComputed,
  typed,
  error,
  onType,
}: InputFieldProps): ReactElement {
  const options = (choices ?? (type === "boolean" ? [true, false] : undefined))?.map((choice) => textOf(choice));
  const usualText = textOf(usual, options ? undefined : 2);
  const isRequired = usual === undefined && !isComputed;
  const props = {
    value: typed ?? usualText,
    // The server decides, since a rejection needs no fields.
    "aria-required": isRequired,
    onChange: ({ target }: { target: { value: string } }) => onType(target.value),
  };
  function control(): ReactElement<{ id?: string }> {
    if (options) {
      return (
        <select {...props}>
          {!options.includes(usualText) && (
            <option value="">{isComputed ? COMPUTED : isRequired ? "Choose…" : "None"}</option>
          )}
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
    return <input {...props} autoComplete="off" />;
  }
  const label = (
    <>
      {name} {isRequired && <span className="muted">(required)</span>}
    </>
  );
  return (
    <Field
      label={label}
      error={error}
      hint={[description, !options && HINTS[type], !options && isComputed && COMPUTED].filter(Boolean).join(" · ")}
    >
      {control()}
    </Field>
  );
}

/** A flow's inputs as one of its triggers fills them, or an approval's fields. */
export interface Asked {
  inputs: Record<string, Input>;
  /** Values that take the place of defaults. */
  given?: JsonObject;
  /** The names of those whose values are known only at the start. */
  computed?: string[];
}

function usualOf({ inputs, given, computed }: Asked, name: string): Json | undefined {
  if (computed?.includes(name)) return undefined;
  return given && Object.hasOwn(given, name) ? member(given, name) : inputs[name]?.default;
}

/** The server gives a line for each mistake, which begins with the input's name. */
function isAbout(name: string, line: string): boolean {
  return line.startsWith(`The input "${name}" `);
}

/** What is left of a refusal, once the fields have shown their parts of it. */
export function besidesFields({ inputs }: Asked, error: Error | null): Error | null {
  const rest = error?.message.split("\n").filter((line) => !Object.keys(inputs).some((name) => isAbout(name, line)));
  return rest?.length ? new Error(rest.join("\n")) : null;
}

interface InputFieldsProps {
  asked: Asked;
  typed: Typed;
  error: Error | null;
  onType(typed: Typed): void;
}

export function InputFields({ asked, typed, error, onType }: InputFieldsProps): ReactElement[] {
  return Object.entries(asked.inputs).map(([name, input]) => (
    <InputField
      key={name}
      name={name}
      input={input}
      usual={usualOf(asked, name)}
      isComputed={asked.computed?.includes(name) ?? false}
      typed={typed.get(name)}
      error={error?.message.split("\n").find((line) => isAbout(name, line))}
      onType={(text) => onType(new Map(typed).set(name, text))}
    />
  ));
}

/**
 * Exactly what the fields show. One that shows its usual value is among the `values`, so that it keeps its type. A blank
 * without a usual value is left out, for the server to work out or to ask for.
 */
export function shownValues(asked: Asked, typed: Typed): { values: JsonObject; texts: Record<string, string> } {
  const [values, texts]: [[string, Json][], [string, string][]] = [[], []];
  for (const [name, { choices }] of Object.entries(asked.inputs)) {
    const usual = usualOf(asked, name);
    const text = typed.get(name) ?? textOf(usual);
    if (usual !== undefined && text === textOf(usual)) values.push([name, usual]);
    else if (usual !== undefined || text.trim() !== "" || choices?.includes(text)) texts.push([name, text]);
  }
  return { values: Object.fromEntries(values), texts: Object.fromEntries(texts) };
}
