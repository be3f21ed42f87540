import { RotateCcw } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import type { DiagramNode } from "../../../src/runtime/diagram.ts";
import type { Retry } from "../../../src/runtime/dialect.ts";
import type { Row } from "../../../src/server/picture/shape.ts";
import { call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/form.tsx";
import { isFlow, type Picture } from "./picture.ts";
import { PlanView, usePlan } from "./plan.tsx";

/** Retries from the chosen task, or the failed item that its attempt is in. */
export function RetryTask({
  picture,
  node,
  row,
}: {
  picture: Picture;
  node: DiagramNode;
  row: Row | undefined;
}): ReactNode {
  const [wanted, setWanted] = useState<Retry>();
  if (!useMay()("operate") || !picture.run.endedAt) return null;
  const isFailedItem =
    isFlow(picture) && row?.item !== undefined && row.status === "failed" && !row.retried && !row.handled;
  const retry = isFailedItem ? { item: row.item } : startsOf(picture).includes(node.id) && { from: node.id };
  return (
    retry && (
      <div>
        <button type="button" className="small" onClick={() => setWanted(retry)}>
          <RotateCcw aria-hidden />
          {isFailedItem ? "Retry this item…" : "Retry from here…"}
        </button>
        {wanted && <RetryDialog picture={picture} wanted={wanted} onClose={() => setWanted(undefined)} />}
      </div>
    )
  );
}

/** A flow can begin again at any top-level task, and a Conductor workflow at any that it reached. */
function startsOf(picture: Picture): string[] {
  const reached = new Set(picture.rows.filter(({ name }) => name === undefined).map(({ node }) => node));
  return picture.diagram.nodes
    .filter(({ role, kind, parent }, index) =>
      isFlow(picture) ? role !== "trigger" && kind !== "finally" && parent === undefined : reached.has(index),
    )
    .map(({ id }) => id);
}

function retriesOf(picture: Picture, item: number | undefined): [label: string, retry: Retry][] {
  const retries: [string, Retry][] = startsOf(picture).map((from) => [`From ${from}`, { from }]);
  if (picture.rows.some(({ items, retried }) => items?.failed && !retried))
    retries.unshift(["The failed items", { failedItems: true }]);
  if (picture.run.status !== "succeeded") retries.unshift(["From where it stopped", {}]);
  return item === undefined ? retries : [[`Item ${item}`, { item }], ...retries];
}

export function RetryDialog({
  picture,
  wanted,
  onClose,
}: {
  picture: Picture;
  wanted?: Retry;
  onClose(): void;
}): ReactElement {
  const url = `/v1/runs/${picture.run.id}/retry`;
  const [retries] = useState(() => retriesOf(picture, wanted?.item));
  const [chosen, setChosen] = useState(wanted?.from ? retries.findIndex(([, { from }]) => from === wanted.from) : 0);
  const [keep, setKeep] = useState(false);
  const how = retries[chosen]?.[1] ?? {};
  const body = keep && how.from === undefined ? { ...how, keep } : how;
  const plan = usePlan(url, body);
  const retry = useAction(() => call("POST", url, body));
  return (
    <Dialog
      title={`Retry this run of ${picture.run.flow}?`}
      onClose={onClose}
      state={retry}
      action={{
        label: "Retry the run",
        isDisabled: !plan.isSuccess || plan.isPlaceholderData,
        onSubmit: () => retry.mutate(undefined, { onSuccess: onClose }),
      }}
    >
      <Field label="What to run again">
        <select value={chosen} onChange={({ target }) => setChosen(Number(target.value))}>
          {retries.map(([label], index) => (
            <option key={label} value={index}>
              {label}
            </option>
          ))}
        </select>
      </Field>
      {how.from === undefined && (keep || plan.error?.message.includes("--keep")) && (
        <label className="check">
          <input type="checkbox" checked={keep} onChange={({ target }) => setKeep(target.checked)} />
          Keep: what ran because of the failure undid nothing
        </label>
      )}
      <PlanView query={plan} />
    </Dialog>
  );
}
