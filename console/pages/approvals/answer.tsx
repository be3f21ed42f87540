import { Check, X } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import type { JsonObject } from "../../../src/expressions/json.ts";
import type { Input } from "../../../src/flow/declarations.ts";
import { call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Problem } from "../../ui/feedback.tsx";
import { Field } from "../../ui/form.tsx";
import { InputFields, type Typed, textsToSend } from "../../ui/input-fields.tsx";
import "./answer.css";

interface VerdictProps {
  /** `/approve` or `/reject` is added to it. */
  url: string;
  body?: object;
  children?: ReactNode;
}

/** A comment, and the two buttons. Enter in a field decides nothing, since neither answer can be taken back. */
export function VerdictForm({ url, body, children }: VerdictProps): ReactElement {
  const [comment, setComment] = useState("");
  const answer = useAction((verdict: string) =>
    call("POST", `${url}/${verdict}`, { ...body, comment: comment || undefined }),
  );
  const isSent = answer.isPending || answer.isSuccess;
  return (
    <form className="verdict-form" onSubmit={(event) => event.preventDefault()}>
      {children}
      <Field label="Comment">
        <input placeholder="Optional" value={comment} onChange={({ target }) => setComment(target.value)} />
      </Field>
      <Problem error={answer.error} />
      <div className="row">
        <button type="button" className="primary" disabled={isSent} onClick={() => answer.mutate("approve")}>
          <Check aria-hidden />
          Approve
        </button>
        <button type="button" disabled={isSent} onClick={() => answer.mutate("reject")}>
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
  const [typed, setTyped] = useState<Typed>(new Map());
  if (!useMay()("operate")) return <p className="muted">An operator can answer this.</p>;
  const inputs = fields as unknown as Record<string, Input>;
  return (
    <VerdictForm url={`/v1/runs/${run}`} body={{ task: attempt, textFields: textsToSend(inputs, typed) }}>
      <InputFields inputs={inputs} typed={typed} onType={setTyped} />
    </VerdictForm>
  );
}
