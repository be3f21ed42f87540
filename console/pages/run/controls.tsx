import { Ban, CheckCheck, Pause, Play, Repeat, RotateCcw, Trash2 } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import { ApiError, call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Field } from "../../ui/form.tsx";
import { announceRefusal } from "../../ui/refusals.tsx";
import { SINGLE_PRESS } from "../../ui/single-press.ts";
import { EraseDialog } from "./erase.tsx";
import type { Picture } from "./picture.ts";
import { PlanView, usePlan } from "./plan.tsx";
import { RerunDialog } from "./rerun.tsx";
import { RetryDialog } from "./retry.tsx";

/** What an operator may do to the run as it stands. */
export function Controls({ picture }: { picture: Picture }): ReactNode {
  const { id, status, endedAt, acknowledged } = picture.run;
  const [asked, setAsked] = useState<"cancel" | "retry" | "rerun" | "erase">();
  const send = useAction((verb: "pause" | "resume" | "acknowledge") =>
    call("POST", `/v1/runs/${id}/${verb}`, verb === "acknowledge" ? { endedAt } : undefined).catch((error: Error) => {
      announceRefusal(`The run was not ${verb}d. ${error.message}`);
      throw error;
    }),
  );
  const may = useMay();
  if (!may("operate")) return null;
  const isPaused = status === "paused";
  const close = (): void => setAsked(undefined);
  return (
    <>
      {(isPaused || status === "running") && (
        <button type="button" onClick={() => send.mutate(isPaused ? "resume" : "pause")} {...SINGLE_PRESS}>
          {isPaused ? <Play aria-hidden /> : <Pause aria-hidden />}
          {isPaused ? "Resume" : "Pause"}
        </button>
      )}
      {/* One button for both, so that the focus has somewhere to return to once the run has changed. */}
      <button
        type="button"
        className={status === "failed" ? "primary" : undefined}
        onClick={() => setAsked(endedAt ? "retry" : "cancel")}
      >
        {endedAt ? <RotateCcw aria-hidden /> : <Ban aria-hidden />}
        {endedAt ? "Retry…" : "Cancel…"}
      </button>
      {status === "failed" && !acknowledged && (
        <button type="button" onClick={() => send.mutate("acknowledge")} {...SINGLE_PRESS}>
          <CheckCheck aria-hidden />
          Acknowledge
        </button>
      )}
      {endedAt && (
        <button type="button" onClick={() => setAsked("rerun")}>
          <Repeat aria-hidden />
          Rerun…
        </button>
      )}
      {endedAt && (
        <button type="button" onClick={() => setAsked("cancel")}>
          <Ban aria-hidden />
          End what it started…
        </button>
      )}
      {endedAt && may("administer") && (
        <button type="button" aria-label="Erase…" title="Erase…" onClick={() => setAsked("erase")}>
          <Trash2 aria-hidden />
        </button>
      )}
      {asked === "erase" && <EraseDialog picture={picture} onClose={close} />}
      {asked === "rerun" && <RerunDialog picture={picture} onClose={close} />}
      {asked === "cancel" && <CancelDialog picture={picture} onClose={close} />}
      {asked === "retry" && <RetryDialog picture={picture} onClose={close} />}
    </>
  );
}

function CancelDialog({ picture: { run }, onClose }: { picture: Picture; onClose(): void }): ReactElement {
  const url = `/v1/runs/${run.id}/cancel`;
  const [hasEnded] = useState(Boolean(run.endedAt));
  const [force, setForce] = useState(hasEnded);
  const [resumedAt] = useState(run.resumedAt);
  const isNeedless = run.status === "canceling" && !force;
  const plan = usePlan(url, { force });
  const isNothingLeft = hasEnded && !plan.data?.otherRuns;
  // A cleanup that is too long to play through must not keep a run from being canceled.
  const isTooLong = plan.error instanceof ApiError && plan.error.status === 400;
  const cancel = useAction((reason: string | undefined) => call("POST", url, { force, reason, resumedAt }));
  return (
    <Dialog
      title={hasEnded ? `Cancel what this run of ${run.flow} left going?` : `Cancel this run of ${run.flow}?`}
      onClose={onClose}
      state={cancel}
      action={{
        label: hasEnded ? "Cancel those runs" : "Cancel the run",
        isDangerous: true,
        isDisabled: isNeedless || isNothingLeft || !(plan.isSuccess || isTooLong) || plan.isPlaceholderData,
        onSubmit: ({ reason }) => cancel.mutate(reason || undefined, { onSuccess: onClose }),
      }}
    >
      <Field label="Reason" hint={hasEnded ? "Optional." : "Optional. It becomes the run's error."}>
        <input name="reason" />
      </Field>
      <label className="check">
        <input
          type="checkbox"
          checked={force}
          disabled={hasEnded}
          onChange={({ target }) => setForce(target.checked)}
        />
        Force: give commands no grace, skip every undo and cleanup, and end all the runs that it started
      </label>
      {isNeedless ? <p>It is being canceled already. Only Force does more.</p> : <PlanView query={plan} />}
    </Dialog>
  );
}
