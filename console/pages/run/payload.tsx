import { type ReactElement, useMemo, useState } from "react";
import { type Json, stringifyJson } from "../../../src/expressions/json.ts";

const SHOWN_CHARACTERS = 3000;

/** A JSON value under a heading. Of a large one it shows the start, until asked for all. */
export function Payload({ title, value }: { title: string; value: Json }): ReactElement {
  const text = useMemo(() => stringifyJson(value, 2), [value]);
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && text.length > SHOWN_CHARACTERS;
  return (
    <section className="part" aria-label={title}>
      <h3>{title}</h3>
      {text === "null" || text === "{}" ? (
        <p className="muted">None</p>
      ) : (
        <pre>{isCut ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text}</pre>
      )}
      {isCut && (
        <button type="button" className="small" onClick={() => setWhole(true)}>
          Show all {text.length.toLocaleString("en")} characters
        </button>
      )}
    </section>
  );
}
