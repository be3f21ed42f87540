import type { ReactElement } from "react";
import { type Json, type JsonObject, member, stringifyJson } from "../../src/expressions/json.ts";
import type { Input } from "../../src/flow/declarations.ts";
import { Field } from "./form.tsx";

/** By name, the text of each field that was touched. */
export type Typed = ReadonlyMap<string, string>;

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

interface InputFieldsProps {
  inputs: Record<string, Input>;
  /** Values that take the place of defaults. */
  given?: JsonObject;
  typed: Typed;
  onType(typed: Typed): void;
}

/** A field for each of a flow's inputs, or of an approval's. */
export function InputFields({ inputs, given, typed, onType }: InputFieldsProps): ReactElement[] {
  return Object.entries(inputs).map(([name, input]) => (
    <InputField
      key={name}
      name={name}
      input={input}
      usual={given && Object.hasOwn(given, name) ? member(given, name) : input.default}
      typed={typed.get(name)}
      onType={(text) => onType(new Map(typed).set(name, text))}
    />
  ));
}

/** What is left alone is not sent, so that it keeps its exact type. Only a string can be made empty. */
export function textsToSend(inputs: Record<string, Input>, typed: Typed): Record<string, string> {
  const isGiven = ([name, text]: [string, string]): boolean => {
    const { type, choices } = inputs[name] ?? {};
    return text !== "" || (choices ? choices.includes("") : type === "string");
  };
  return Object.fromEntries([...typed].filter(isGiven));
}
