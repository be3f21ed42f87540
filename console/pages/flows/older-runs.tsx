import { type ReactNode, useState } from "react";
import type { Total } from "../../../src/service/shapes.ts";
import { withQuery } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { counted } from "../../ui/counted.ts";
import { type Asked, CHANGES, ChangeButton, MatchingDialog } from "../runs/matching.tsx";
import type { Named } from "./links.ts";

const REFRESH_MS = 10_000;

/** Offers the latest version to the runs that have an older one. */
export function OlderRuns({ flow, latest }: { flow: Named; latest: number }): ReactNode {
  // The dialog outlasts the offer, which goes as the runs are changed.
  const [asked, setAsked] = useState<Asked>();
  if (!useMay()("operate") || latest === 1) return null;
  const older = { flow: flow.name, dialect: flow.dialect, beforeVersion: latest };
  return (
    <>
      <Offer noun="failed run" change={CHANGES.retry} filter={{ ...older, acknowledged: "false" }} onAsk={setAsked} />
      {["running", "paused"].map((status) => (
        <Offer
          key={status}
          noun={`${status} run`}
          change={CHANGES.migrate}
          filter={{ ...older, status }}
          onAsk={setAsked}
        />
      ))}
      {asked && <MatchingDialog {...asked} onClose={() => setAsked(undefined)} />}
    </>
  );
}

function Offer({ noun, ...button }: Asked & { noun: string; onAsk(asked: Asked): void }): ReactNode {
  const total = useGet<Total>(withQuery("/v1/runs/count", button.filter), REFRESH_MS).data?.total ?? 0;
  return (
    total > 0 && (
      <div className="notice busy offer">
        <span>
          {counted(total, noun)} {total === 1 ? "has" : "have"} an older version.
        </span>
        <ChangeButton {...button} />
      </div>
    )
  );
}
