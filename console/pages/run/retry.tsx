import { RotateCcw } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import { type DiagramNode, isFrame } from "../../../src/catalog/diagram.ts";
import { attemptId } from "../../../src/engine/ids.ts";
import type { Row } from "../../../src/service/runs/picture/shape.ts";
import { call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/form.tsx";
import { isFlow, nameOf, type Picture } from "./picture.ts";
import { PlanView, usePlan } from "./plan.tsx";
import { RenamedTasks, type TaskMap } from "./renamed-tasks.tsx";

type Retry = { from?: string; failedItems?: boolean; attempt?: string; undo?: boolean };
type Choice = [label: string, retry: Retry];

const UNDOS: Choice = ["The undos that failed or were skipped", { undo: true }];

/** Retries from the chosen task, or the failed item that the chosen attempt is in. */
export function RetryTask({
  picture,
  node,
  row,
}: {
  picture: Picture;
  node: DiagramNode;
  row: Row | undefined;
}): ReactNode {
  const [wanted, setWanted] = useState<Choice>();
  if (!useMay()("operate")) return null;
  const choice = picture.run.endedAt && !picture.run.hasUndosLeft && choiceAt(picture, node, row);
  // The dialog outlasts the button, since someone else may retry the run while it is open.
  return (
    <>
      {choice && (
        <div>
          <button type="button" className="small" onClick={() => setWanted(choice)}>
            <RotateCcw aria-hidden />
            {isFlow(picture) && choice[1].attempt ? "Retry this item…" : "Retry from here…"}
          </button>
        </div>
      )}
      {wanted && <RetryDialog picture={picture} wanted={wanted} onClose={() => setWanted(undefined)} />}
    </>
  );
}

/** An index or a task's name may stand for several attempts, so the request names the one that is shown. */
function choiceAt(picture: Picture, node: DiagramNode, row: Row | undefined): Choice | undefined {
  if (row?.item !== undefined) {
    const [name, retry] = [nameOf(picture, row), { attempt: attemptId(picture.run.id, row.n) }];
    if (!isFlow(picture)) return [`From ${name}, round ${row.item}`, retry];
    if (row.status === "failed" && !row.retried && !row.handled)
      return [`Item ${row.item}, which failed at ${name}`, retry];
  }
  return startsOf(picture).includes(node.id) ? [`From ${node.id}`, { from: node.id }] : undefined;
}

/** A flow can begin again at any top-level task, and a Conductor workflow at any that it reached. */
function startsOf(picture: Picture): string[] {
  const reached = new Set(picture.rows.filter(({ name }) => name === undefined).map(({ node }) => node));
  return picture.diagram.nodes
    .filter(({ role, kind, parent }, index) =>
      isFlow(picture) ? role !== "trigger" && !isFrame(kind) && parent === undefined : reached.has(index),
    )
    .map(({ id }) => id);
}

function retriesOf(picture: Picture, wanted: Choice | undefined): Choice[] {
  if (picture.run.hasUndosLeft) return [UNDOS];
  const retries: Choice[] = startsOf(picture).map((from) => [`From ${from}`, { from }]);
  if (picture.rows.some(({ items, retried }) => items?.failed && !retried))
    retries.unshift(["The failed items", { failedItems: true }]);
  if (picture.run.status !== "succeeded") retries.unshift(["From where it stopped", {}]);
  return wanted?.[1].attempt ? [wanted, ...retries] : retries;
}

export function RetryDialog({
  picture,
  wanted,
  latest,
  onClose,
}: {
  picture: Picture;
  wanted?: Choice;
  /** It moves the run to the latest version first. */
  latest?: true;
  onClose(): void;
}): ReactElement {
  const url = `/v1/runs/${picture.run.id}/retry`;
  const [retries] = useState(() => retriesOf(picture, wanted));
  const [{ endedAt }] = useState(picture.run);
  const [chosen, setChosen] = useState(wanted ? retries.findIndex(([label]) => label === wanted[0]) : 0);
  const [keep, setKeep] = useState(false);
  const [map, setMap] = useState<TaskMap>();
  const how = retries[chosen]?.[1] ?? {};
  const body = { ...how, endedAt, latest, map, keep: (keep && how.from === undefined) || undefined };
  const plan = usePlan(url, body);
  const retry = useAction(() => call("POST", url, body));
  return (
    <Dialog
      title={`Retry this run of ${picture.run.flow}${latest ? " with the latest version" : ""}?`}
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
      {latest && <RenamedTasks onChange={setMap} />}
      <PlanView query={plan} />
    </Dialog>
  );
}
