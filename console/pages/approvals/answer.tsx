import { Check, X } from "lucide-react";
import { type ReactElement, useState } from "react";
import type { JsonObject } from "../../../src/expressions/json.ts";
import type { Input } from "../../../src/flow/values/declarations.ts";
import { ApiError, call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Problem } from "../../ui/feedback.tsx";
import { Field } from "../../ui/form.tsx";
import { besidesFields, InputFields, shownValues, type Typed } from "../../ui/input-fields.tsx";
import { announceRefusal } from "../../ui/refusals.tsx";
import { SINGLE_PRESS } from "../../ui/single-press.ts";
import "./answer.css";

const VERDICTS = { approve: "You approved this.", reject: "You rejected this." };

interface VerdictProps {
  /** `/approve` or `/reject` is added to it. */
  url: string;
  /** Names what the person saw. */
  seen: object;
  fields?: JsonObject;
  /** Set once it no longer waits, to the words for that. */
  gone: string | false;
}

function isTooLate(error: unknown): error is ApiError {
  return error instanceof ApiError && [404, 409].includes(error.status);
}

/**
 * The fields, a comment and the two buttons. Enter in a field decides nothing, since neither answer can be taken back. The
 * outcome takes the place of the buttons, so that nothing below them moves.
 */
export function VerdictForm({ url, seen, fields, gone }: VerdictProps): ReactElement {
  const [comment, setComment] = useState("");
  const [typed, setTyped] = useState<Typed>(new Map());
  const asked = { inputs: (fields ?? {}) as unknown as Record<string, Input> };
  const answer = useAction(async (verdict: keyof typeof VERDICTS) => {
    const textFields = fields && shownValues(asked, typed).texts;
    await call("POST", `${url}/${verdict}`, { ...seen, textFields, comment: comment || undefined }).catch(
      (error: unknown) => {
        if (isTooLate(error)) announceRefusal(`Your answer did not count. ${error.message}`);
        throw error;
      },
    );
    return VERDICTS[verdict];
  });
  const isLate = isTooLate(answer.error);
  const mayHaveArrived = answer.error instanceof ApiError && answer.error.isPassing;
  const ending = gone && (mayHaveArrived ? "It has ended, perhaps by your answer." : gone);
  const outcome = answer.data ?? (isLate ? "Your answer did not count." : !answer.isPending && ending);
  return (
    <form onSubmit={(event) => event.preventDefault()} {...SINGLE_PRESS}>
      <fieldset className="verdict-form" disabled={Boolean(outcome)}>
        <InputFields asked={asked} typed={typed} error={answer.error} onType={setTyped} />
        <Field label="Comment">
          <input placeholder="Optional" value={comment} onChange={({ target }) => setComment(target.value)} />
        </Field>
        {!isLate && <Problem error={besidesFields(asked, answer.error)} />}
        <div className="row verdict-buttons" aria-live="polite">
          {outcome ? (
            <strong className={isLate ? "field-error" : undefined}>{outcome}</strong>
          ) : (
            <>
              <button
                type="button"
                className="primary"
                disabled={answer.isPending}
                onClick={() => answer.mutate("approve")}
              >
                <Check aria-hidden />
                Approve
              </button>
              <button type="button" disabled={answer.isPending} onClick={() => answer.mutate("reject")}>
                <X aria-hidden />
                Reject
              </button>
            </>
          )}
        </div>
      </fieldset>
    </form>
  );
}

interface AnswerProps {
  run: string;
  attempt: string;
  fields: JsonObject;
  isGone: boolean;
}

/** Answers one approval. */
export function AnswerForm({ run, attempt, fields, isGone }: AnswerProps): ReactElement {
  const gone = isGone && "It ended without your answer.";
  if (!useMay()("operate")) return <p className="muted">{isGone ? "It has ended." : "An operator can answer this."}</p>;
  return <VerdictForm url={`/v1/runs/${run}`} seen={{ task: attempt }} fields={fields} gone={gone} />;
}
