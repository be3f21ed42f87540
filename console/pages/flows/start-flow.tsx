import { type ReactElement, useState } from "react";
import { useLocation } from "wouter";
import type { FlowJson } from "../../../src/server/routes/flows.ts";
import type { RunJson } from "../../../src/server/run-json.ts";
import { call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/form.tsx";
import { InputFields, type Typed, textsToSend } from "../../ui/input-fields.tsx";
import { runHref } from "../../ui/run-link.tsx";

export function StartFlow({ flow, onClose }: { flow: FlowJson; onClose(): void }): ReactElement {
  const [, navigate] = useLocation();
  const triggers = Object.entries(flow.triggers);
  const [trigger, setTrigger] = useState(
    (triggers.find(([, { kind }]) => kind === "manual") ?? triggers[0])?.[0] ?? "",
  );
  const [typed, setTyped] = useState<Typed>(new Map());
  // Trying again after an answer was lost must not start a second run. `randomUUID` would need HTTPS.
  const [once] = useState(() => `console ${crypto.getRandomValues(new Uint32Array(4)).join("-")}`);
  const { confirm, description, input: given } = flow.triggers[trigger] ?? {};

  const start = useAction((confirmed: boolean) => {
    const textInput = textsToSend(flow.inputs, typed);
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
          start.mutate(confirmed !== undefined, { onSuccess: ({ id }) => navigate(runHref(id)) }),
      }}
    >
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
      <InputFields inputs={flow.inputs} given={given} typed={typed} onType={setTyped} />
      {confirm && (
        <label key={trigger} className="notice warn start-confirm">
          <input type="checkbox" name="confirmed" required />
          <span>{trigger} asks first. Yes, start it.</span>
        </label>
      )}
    </Dialog>
  );
}
