import { type ReactElement, useState } from "react";
import { useLocation } from "wouter";
import type { JsonObject } from "../../../src/expressions/json.ts";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import type { RunJson } from "../../../src/service/runs/run-json.ts";
import { call } from "../../api/client.ts";
import { useAction, useGet } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { besidesFields, InputFields, shownValues, type Typed } from "../../ui/input-fields.tsx";
import { runHref } from "../../ui/run-link.tsx";
import { definitionUrl } from "../flows/links.ts";
import type { Picture } from "./picture.ts";

export function RerunDialog({ picture: { run }, onClose }: { picture: Picture; onClose(): void }): ReactElement {
  const [, navigate] = useLocation();
  const flow = useGet<DefinitionJson>(definitionUrl({ name: run.flow, dialect: run.dialect }), false);
  const data = useGet<{ input: JsonObject }>(`/v1/runs/${run.id}/data`, false);
  const [typed, setTyped] = useState<Typed>(new Map());
  const given = data.data?.input ?? {};
  // A Conductor definition declares no types.
  const untyped = Object.fromEntries(Object.keys(given).map((name) => [name, { type: "any" as const }]));
  const asked = { inputs: flow.data?.latest?.inputs ?? untyped, given };
  const gone = Object.keys(given).filter((name) => given[name] !== null && !Object.hasOwn(asked.inputs, name));
  // Only what was changed is sent, since a field may show *** for a secret.
  const rerun = useAction((confirmed: boolean) =>
    call<RunJson>("POST", `/v1/runs/${run.id}/rerun`, { textInput: shownValues(asked, typed).texts, confirmed }),
  );
  return (
    <Dialog
      title={`Rerun this run of ${run.flow}?`}
      onClose={onClose}
      state={{ ...rerun, error: besidesFields(asked, rerun.error) }}
      action={{
        label: "Start the new run",
        isDisabled: !flow.isSuccess || !data.isSuccess || rerun.isSuccess,
        onSubmit: ({ confirmed }) =>
          rerun.mutate(confirmed !== undefined, { onSuccess: ({ id }) => navigate(runHref(id)) }),
      }}
    >
      <Loaded query={flow}>
        {({ version, latest }) => (
          <>
            <p>A new run of version {version} starts from the beginning, with this one's trigger and time.</p>
            <Loaded query={data}>
              {() => <InputFields asked={asked} typed={typed} error={rerun.error} onType={setTyped} />}
            </Loaded>
            {gone.length > 0 && (
              <label className="check">
                <input type="checkbox" name="confirmed" required />
                The flow no longer has {gone.length === 1 ? "the input" : "the inputs"} {gone.join(", ")}. Yes, start it
                without.
              </label>
            )}
            {latest?.triggers[run.trigger]?.confirm && (
              <label className="check">
                <input type="checkbox" name="confirmed" required />
                {run.trigger} asks first. Yes, start it.
              </label>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
