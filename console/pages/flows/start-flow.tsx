import { type ReactElement, useState } from "react";
import { useLocation } from "wouter";
import type { FlowJson } from "../../../src/flow/operations/flows.ts";
import type { RunJson } from "../../../src/service/runs/run-json.ts";
import { call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/form.tsx";
import { besidesFields, InputFields, shownValues, type Typed } from "../../ui/input-fields.tsx";
import { runHref } from "../../ui/run-link.tsx";
import { useStartKey } from "./start-key.ts";

function startingTriggers({ triggers }: FlowJson): [string, FlowJson["triggers"][string]][] {
  return Object.entries(triggers).filter(([, { rules }]) => !rules?.signal);
}

function firstTrigger(flow: FlowJson): string {
  const triggers = startingTriggers(flow);
  return (triggers.find(([, { kind }]) => kind === "manual") ?? triggers[0])?.[0] ?? "";
}

export function StartFlow({ flow: latest, onClose }: { flow: FlowJson; onClose(): void }): ReactElement {
  const [flow, setFlow] = useState(latest);
  const [, navigate] = useLocation();
  const triggers = startingTriggers(flow);
  const [trigger, setTrigger] = useState(firstTrigger(flow));
  const [typed, setTyped] = useState<Typed>(new Map());
  const once = useStartKey();
  const { confirm, description, input: given, computed } = flow.triggers[trigger] ?? {};
  const asked = { inputs: flow.inputs, given, computed };

  const start = useAction((confirmed: boolean) => {
    const { values: input, texts: textInput } = shownValues(asked, typed);
    const meant = { flow: flow.name, ifVersion: flow.version, trigger };
    return call<RunJson>("POST", "/v1/runs", { ...meant, input, textInput, confirmed, once });
  });
  function showLatest(): void {
    setFlow(latest);
    if (!Object.hasOwn(latest.triggers, trigger)) setTrigger(firstTrigger(latest));
    start.reset();
  }

  return (
    <Dialog
      title={`Start ${flow.name}`}
      onClose={onClose}
      state={{ ...start, error: besidesFields(asked, start.error) }}
      action={{
        label: "Start",
        isDisabled: start.isSuccess,
        onSubmit: ({ confirmed }) =>
          start.mutate(confirmed !== undefined, { onSuccess: ({ id }) => navigate(runHref(id)) }),
      }}
    >
      {latest.version === flow.version ? (
        <p className="muted">This runs version {flow.version}, the latest.</p>
      ) : (
        <p className="notice warn row">
          <span>This form is for version {flow.version}, and a newer one has been saved.</span>
          <button type="button" className="small" onClick={showLatest}>
            Show version {latest.version}
          </button>
        </p>
      )}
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
      <InputFields asked={asked} typed={typed} error={start.error} onType={setTyped} />
      {confirm && (
        <label key={`${flow.version} ${trigger}`} className="notice warn start-confirm">
          <input type="checkbox" name="confirmed" required />
          <span>{trigger} asks first. Yes, start it.</span>
        </label>
      )}
    </Dialog>
  );
}
