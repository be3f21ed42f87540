import { type ComponentProps, type ReactElement, useState } from "react";
import type { Schema } from "../flow/schema.ts";
import { asJson, type Value } from "../yaml/value.ts";
import { fromTyped, toTyped } from "./typing.ts";

const MAX_ROWS = 12;

interface ScalarProps extends Pick<ComponentProps<"textarea">, "id" | "aria-label" | "aria-describedby"> {
  /** All that it may be. */
  choices: Schema[];
  value: Value | undefined;
  /** Enter begins a new line. */
  isLong?: boolean;
  /** Is given nothing when the field is emptied. */
  onChange(value: Value | undefined, isTyped: boolean): void;
}

/** Writes to the text at each keystroke, so there is nothing to confirm and nothing to lose. */
export function ScalarInput({ choices, value, isLong, onChange, ...labels }: ScalarProps): ReactElement {
  const types = choices.flatMap(({ type }) => type ?? []);
  const written = toTyped(value, types);
  const [typed, setTyped] = useState<string>();
  // What is being typed may be spelled otherwise than the text gives it back, as JSON's spaces are.
  const shown = typed && asJson(fromTyped(typed, types)) === asJson(value) ? typed : written;
  const options = choices.map((choice) => choice.enum ?? (choice.type === "boolean" ? ["true", "false"] : undefined));
  if (options.every(Boolean)) {
    return (
      <select
        {...labels}
        value={written}
        onChange={({ target }) => onChange(target.value ? fromTyped(target.value, types) : undefined, false)}
      >
        {[...new Set(["", ...options.flatMap((each) => each ?? []), written])].map((option) => (
          <option key={option} value={option}>
            {option || "Not set"}
          </option>
        ))}
      </select>
    );
  }
  return (
    <textarea
      {...labels}
      className="mono"
      rows={Math.min(shown.split("\n").length, MAX_ROWS)}
      spellCheck={false}
      autoCapitalize="off"
      value={shown}
      onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !isLong && event.preventDefault()}
      onChange={({ target }) => {
        setTyped(target.value);
        onChange(target.value === "" ? undefined : fromTyped(target.value, types), true);
      }}
    />
  );
}

type NameProps = Omit<ComponentProps<"input">, "value"> & { value: string; onEnter(name: string): void };

/** A name is written once it is whole, since half of one may be another's. */
export function NameInput({ value, onEnter, ...rest }: NameProps): ReactElement {
  const [typed, setTyped] = useState<string>();
  function enter(): void {
    const name = typed?.trim();
    setTyped(undefined);
    if (name && name !== value) onEnter(name);
  }
  return (
    <input
      {...rest}
      className="mono"
      data-own-undo={typed === undefined ? undefined : ""}
      spellCheck={false}
      autoCapitalize="off"
      value={typed ?? value}
      onChange={({ target }) => setTyped(target.value)}
      onBlur={enter}
      onKeyDown={(event) => {
        if (event.key === "Escape") setTyped(undefined);
        if (event.key !== "Enter") return;
        // The keyboard may move on to a field in which Enter would begin a line.
        event.preventDefault();
        enter();
      }}
    />
  );
}
