import { useQuery } from "@tanstack/react-query";
import { FlaskConical, TriangleAlert } from "lucide-react";
import { type ReactElement, useState } from "react";
import type { FlowDryRun } from "../../../src/flow/operations/dry-runs.ts";
import { call } from "../../api/client.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { ForecastView } from "../flows/forecast.tsx";
import { useSettled } from "./use-review.ts";

/** Playing a hundred runs is far more work than checking a text. */
const PAUSE_MS = 1000;

interface DryRunProps {
  from: string;
  text: string;
  /** It has unsaved edits, and no errors. */
  isReady: boolean;
  onSave(): void;
}

/** Plays the flow's newest runs through the text whenever typing pauses. Its button has the count, and opens the rest. */
export function DryRun({ from, text, isReady, onSave }: DryRunProps): ReactElement {
  const [[isOpen, setOpen], settled] = [useState(false), useSettled(text, PAUSE_MS)];
  const query = useQuery({
    queryKey: ["dry run", from, text],
    queryFn: ({ signal }) => call<FlowDryRun>("POST", "/v1/drafts/dry-run", { source: text, from }, signal),
    enabled: isReady && (isOpen || settled === text),
    staleTime: "static",
    gcTime: 0,
  });
  const { played = 0, same = 0, different = [] } = (isReady && query.data) || {};
  const unknown = different.filter(({ certain }) => !certain).length;
  const Icon = same < played ? TriangleAlert : FlaskConical;
  const certain = different.length - unknown;
  const verdict =
    certain === 0 && unknown > 0
      ? `${unknown} of ${played} unknown`
      : `${certain || "none"} of ${played} would differ${unknown > 0 ? `, ${unknown} unknown` : ""}`;
  function save(): void {
    setOpen(false);
    onSave();
  }
  return (
    <>
      <button type="button" disabled={!isReady} aria-live="polite" onClick={() => setOpen(true)}>
        <Icon aria-hidden /> Dry run
        {played > 0 && `: ${verdict}`}
      </button>
      {isOpen && (
        <Dialog title={`Dry run of ${from}`} action={{ label: "Save", onSubmit: save }} onClose={() => setOpen(false)}>
          <p>
            Its newest runs are played through your text with their recorded results. Nothing is started or changed.
          </p>
          <Loaded query={query}>{(forecast) => <ForecastView forecast={forecast} />}</Loaded>
        </Dialog>
      )}
    </>
  );
}
