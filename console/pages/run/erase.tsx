import { useQuery } from "@tanstack/react-query";
import type { ReactElement } from "react";
import { useLocation } from "wouter";
import type { Erased } from "../../../src/service/runs/erase.ts";
import { call } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import type { Picture } from "./picture.ts";

export function EraseDialog({ picture: { run }, onClose }: { picture: Picture; onClose(): void }): ReactElement {
  const url = `/v1/runs/${run.id}/erase`;
  const [, navigate] = useLocation();
  const plan = useQuery({
    queryKey: ["plan", url],
    queryFn: ({ signal }) => call<Erased>("POST", url, { dryRun: true }, signal),
    gcTime: 0,
  });
  // The run's page may give way to "no such run" before the answer has come, and this dialog with it.
  const erase = useAction(() => call("POST", url, {}).then(() => navigate("/runs", { replace: true })));
  return (
    <Dialog
      title={`Erase this run of ${run.flow}?`}
      onClose={onClose}
      state={erase}
      action={{
        label: "Erase the run",
        isDangerous: true,
        isDisabled: !plan.isSuccess,
        onSubmit: () => erase.mutate(),
      }}
    >
      <Loaded query={plan}>
        {({ others }) => (
          <p>
            Its data, logs, files and folders are deleted on every host.{" "}
            {others > 0 &&
              `So ${others === 1 ? "is 1 run" : `are ${others} runs`} that it called or that alerted of it. `}
            This cannot be undone. The audit keeps that you did it.
          </p>
        )}
      </Loaded>
    </Dialog>
  );
}
