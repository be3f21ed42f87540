import { ArrowUpFromLine, RotateCcw } from "lucide-react";
import { type ReactElement, type ReactNode, useState } from "react";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import { call } from "../../api/client.ts";
import { useAction, useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { definitionUrl } from "../flows/links.ts";
import type { Picture } from "./picture.ts";
import { usePlan } from "./plan.tsx";
import { RenamedTasks, type TaskMap } from "./renamed-tasks.tsx";
import { RetryDialog } from "./retry.tsx";

/** Offers the flow's latest version to a run that is going or has failed in an older one. */
export function NewerVersion({ picture }: { picture: Picture }): ReactNode {
  const { flow, dialect, version, status, endedAt } = picture.run;
  const latest = useGet<DefinitionJson>(definitionUrl({ name: flow, dialect }), false).data?.version ?? version;
  const [asked, setAsked] = useState<"retry" | "migrate">();
  const isOffered = useMay()("operate") && latest > version && (status === "failed" || !endedAt);
  const close = (): void => setAsked(undefined);
  return (
    <>
      {isOffered && (
        <div className="notice busy offer">
          <span>
            This run has version {version}, and the latest is {latest}.
          </span>
          {status === "failed" && (
            <button type="button" className="small" onClick={() => setAsked("retry")}>
              <RotateCcw aria-hidden /> Retry with the latest version…
            </button>
          )}
          <button type="button" className="small" onClick={() => setAsked("migrate")}>
            <ArrowUpFromLine aria-hidden /> Migrate…
          </button>
        </div>
      )}
      {asked === "retry" && <RetryDialog picture={picture} latest onClose={close} />}
      {asked === "migrate" && <MigrateDialog run={picture.run} latest={latest} onClose={close} />}
    </>
  );
}

function MigrateDialog({
  run,
  latest,
  onClose,
}: {
  run: Picture["run"];
  latest: number;
  onClose(): void;
}): ReactElement {
  const url = `/v1/runs/${run.id}/migrate`;
  const [to] = useState(latest);
  const [map, setMap] = useState<TaskMap>();
  const plan = usePlan(url, { to, map });
  const migrate = useAction(() => call("POST", url, { to, map }));
  return (
    <Dialog
      title={`Migrate this run of ${run.flow} to version ${to}?`}
      onClose={onClose}
      state={migrate}
      action={{
        label: "Migrate the run",
        isDisabled: !plan.isSuccess || plan.isPlaceholderData,
        onSubmit: () => migrate.mutate(undefined, { onSuccess: onClose }),
      }}
    >
      <Loaded query={plan}>{() => <p>It fits that version. It stays where it is, and no task is repeated.</p>}</Loaded>
      <RenamedTasks onChange={setMap} />
    </Dialog>
  );
}
