import { type ReactNode, useState } from "react";

const SHOWN_AT_FIRST = 300;

/** Shows a long text's beginning, and the rest on request. */
export function LongText({ text }: { text: string }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  if (text.length <= SHOWN_AT_FIRST) return text;
  return (
    <>
      {isWhole ? text : `${text.slice(0, SHOWN_AT_FIRST)}…`}{" "}
      <button type="button" className="small quiet" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
        {isWhole ? "Less" : "More"}
      </button>
    </>
  );
}
