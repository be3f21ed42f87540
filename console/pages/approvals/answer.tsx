import { Check, X } from "lucide-react";
import type { ReactElement } from "react";
import { type Json, type JsonObject, stringifyJson } from "../../../src/expressions/json.ts";
import type { Input } from "../../../src/flow/declarations.ts";
import { call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Problem } from "../../ui/feedback.tsx";
import { Field } from "../../ui/form.tsx";
import "./answer.css";

/** Keeps an approval's own fields apart from the comment, whatever they are called. */
const PREFIX = "field.";

interface VerdictProps {
  /** `/approve` or `/reject` is added to it. */
  url: string;
  bodyOf?(form: FormData): object;
  children?: ReactElement[];
}

/** A comment, and the two buttons. Enter in a field decides nothing, since neither answer can be taken back. */
export function VerdictForm({ url, bodyOf, children }: VerdictProps): ReactElement {
  const answer = useAction(({ verdict, form }: { verdict: string; form: FormData }) =>
    call("POST", `${url}/${verdict}`, { ...bodyOf?.(form), comment: form.get("comment") || undefined }),
  );
  const decide = (verdict: string, form: HTMLFormElement | null): void => {
    if (form && (verdict === "reject" || form.reportValidity())) answer.mutate({ verdict, form: new FormData(form) });
  };
  const isSent = answer.isPending || answer.isSuccess;
  return (
    <form className="verdict-form" onSubmit={(event) => event.preventDefault()}>
      {children}
      <Field label="Comment">
        <input name="comment" placeholder="Optional" />
      </Field>
      <Problem error={answer.error} />
      <div className="row">
        <button
          type="button"
          className="primary"
          disabled={isSent}
          onClick={({ currentTarget }) => decide("approve", currentTarget.form)}
        >
          <Check aria-hidden />
          Approve
        </button>
        <button type="button" disabled={isSent} onClick={({ currentTarget }) => decide("reject", currentTarget.form)}>
          <X aria-hidden />
          Reject
        </button>
      </div>
    </form>
  );
}

/** Answers one approval, with its fields. */
export function AnswerForm({
  run,
  attempt,
  fields,
}: {
  run: string;
  attempt: string;
  fields: JsonObject;
}): ReactElement {
  if (!useMay()("operate")) return <p className="muted">An operator can answer this.</p>;
  const inputs = Object.entries(fields as unknown as Record<string, Input>);
  const bodyOf = (form: FormData): object => {
    const texts = inputs.map(([name, input]) => [
      name,
      isCheckbox(input) ? String(form.has(PREFIX + name)) : form.get(PREFIX + name),
    ]);
    return { task: attempt, textFields: Object.fromEntries(texts.filter(([, text]) => text)) };
  };
  return (
    <VerdictForm url={`/v1/runs/${run}`} bodyOf={bodyOf}>
      {inputs.map(([name, input]) => (
        <AskedField key={name} name={name} input={input} />
      ))}
    </VerdictForm>
  );
}

/** One without a default has a third state, unanswered, which a box cannot show. */
function isCheckbox(input: Input): boolean {
  return input.type === "boolean" && typeof input.default === "boolean";
}

function textOf(value: Json | undefined): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : stringifyJson(value);
}

function AskedField({ name, input }: { name: string; input: Input }): ReactElement {
  const { type, description, choices = type === "boolean" ? [true, false] : undefined } = input;
  if (isCheckbox(input))
    return (
      <label className="check">
        <input type="checkbox" name={PREFIX + name} defaultChecked={input.default === true} />
        <span>
          {name} <small>{description}</small>
        </span>
      </label>
    );
  const control = { name: PREFIX + name, defaultValue: textOf(input.default), required: input.default === undefined };
  const isNumber = type === "number" || type === "integer";
  return (
    <Field label={name} hint={description}>
      {choices ? (
        <select {...control}>
          {control.defaultValue === "" && <option value="">Choose…</option>}
          {choices.map(textOf).map((choice) => (
            <option key={choice}>{choice}</option>
          ))}
        </select>
      ) : (
        <input
          {...control}
          type={isNumber ? "number" : "text"}
          step={type === "number" ? "any" : undefined}
          placeholder={type === "object" || type === "array" ? `A JSON ${type}` : undefined}
        />
      )}
    </Field>
  );
}
