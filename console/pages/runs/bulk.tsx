import { useQuery } from "@tanstack/react-query";
import { Ban, type LucideIcon, Pause, Play, RotateCcw } from "lucide-react";
import { type ReactElement, useEffect, useRef, useState } from "react";
import type { Plan } from "../../../src/service/runs/dry-run.ts";
import type { RunSummary } from "../../../src/service/runs/run-json.ts";
import { ApiError, call, path } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { counted } from "../../ui/counted.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { Field } from "../../ui/form.tsx";
import { RunLink } from "../../ui/run-link.tsx";
import { describePlan } from "../run/plan-words.ts";

/** A browser has six connections to a server, and the page needs some. */
const AT_ONCE = 4;

interface Act {
  label: string;
  done: string;
  icon: LucideIcon;
  fits: RunSummary["status"][];
  effect: string;
  /** Whether the server can say beforehand what it would do. */
  hasPlan?: boolean;
}

export const ACTS = {
  cancel: {
    label: "Cancel",
    done: "canceled",
    icon: Ban,
    fits: ["running", "paused"],
    effect: "Open tasks and called runs stop. Undos and cleanups still run.",
    hasPlan: true,
  },
  retry: {
    label: "Retry",
    done: "retried",
    icon: RotateCcw,
    fits: ["failed", "canceled"],
    effect: "Each goes on from where it failed or was canceled, in the version that it started with.",
    hasPlan: true,
  },
  pause: {
    label: "Pause",
    done: "paused",
    icon: Pause,
    fits: ["running"],
    effect: "Tasks under way go on to their end, and no new one starts until the run is resumed.",
  },
  resume: {
    label: "Resume",
    done: "resumed",
    icon: Play,
    fits: ["paused"],
    effect: "Each goes on from where it was held.",
  },
} satisfies Record<string, Act>;

export type Verb = keyof typeof ACTS;
type Outcome = { run: RunSummary; isRefused: boolean; text: string };

export function fits(verb: Verb, { status }: RunSummary): boolean {
  return (ACTS[verb] as Act).fits.includes(status);
}

/** One run's refusal does not stop the others. Those that `signal` keeps from their turn have no outcome. */
async function forEach(
  runs: RunSummary[],
  signal: AbortSignal,
  work: (run: RunSummary) => Promise<string>,
): Promise<Outcome[]> {
  const [outcomes, line] = [[] as Outcome[], runs.entries()];
  async function serve(): Promise<void> {
    for (const [at, run] of line) {
      if (signal.aborted) return;
      try {
        outcomes[at] = { run, isRefused: false, text: await work(run) };
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        outcomes[at] = { run, isRefused: true, text: error.message };
      }
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, serve));
  return outcomes;
}

function planText(plan: Plan): string {
  return describePlan(plan)
    .map(([verb, what]) => `${verb} ${what}.`)
    .join(" ");
}

function Outcomes({ title, outcomes }: { title: string; outcomes: Outcome[] }): ReactElement | false {
  return (
    outcomes.length > 0 && (
      <section className="bulk-outcomes" aria-label={title}>
        <h3>{title}</h3>
        <ul>
          {outcomes.map(({ run, text }) => (
            <li key={run.id}>
              {run.flow} <RunLink id={run.id} /> <span className="muted">{text}</span>
            </li>
          ))}
        </ul>
      </section>
    )
  );
}

interface BulkProps {
  verb: Verb;
  runs: RunSummary[];
  onClose(hasActed: boolean): void;
}

/** Says what would happen to each run, does it if that is confirmed, and says what was refused. */
export function Bulk({ verb, runs, onClose }: BulkProps): ReactElement {
  const { label, done, effect, hasPlan }: Act = ACTS[verb];
  const send = <T,>({ id, endedAt, resumedAt }: RunSummary, body: object): Promise<T> =>
    call("POST", path`/v1/runs/${id}/${verb}`, {
      ...body,
      ...(verb === "retry" && { endedAt }),
      ...(verb === "cancel" && { resumedAt }),
    });
  const sending = useRef<AbortController>(undefined);
  // Leaving the page stops it too.
  useEffect(() => () => sending.current?.abort(), []);
  const [sent, setSent] = useState(0);
  const action = useAction(({ able, reason }: { able: RunSummary[]; reason?: string }) => {
    sending.current = new AbortController();
    return forEach(able, sending.current.signal, (run) =>
      send(run, { reason })
        .then(() => "")
        .finally(() => setSent((count) => count + 1)),
    );
  });
  const preview = useQuery({
    queryKey: ["plans", verb, runs.map(({ id }) => id)],
    queryFn: ({ signal }) =>
      forEach(runs, signal, async (run) => {
        if (!fits(verb, run)) throw new ApiError(409, { message: `Its status is ${run.status}.` });
        return hasPlan ? planText(await send<Plan>(run, { dryRun: true })) : "";
      }),
    enabled: action.isIdle,
    staleTime: "static",
    gcTime: 0,
  });
  const able = preview.data?.filter(({ isRefused }) => !isRefused) ?? [];

  if (action.data) {
    const refused = action.data.filter(({ isRefused }) => isRefused);
    const unsent = action.variables.able.slice(action.data.length).map((run) => ({ run, isRefused: false, text: "" }));
    return (
      <Dialog
        key="done"
        title={`${counted(action.data.length - refused.length, "run")} ${done}`}
        onClose={() => onClose(true)}
      >
        <Outcomes title={`${refused.length} refused`} outcomes={refused} />
        <Outcomes title={`${unsent.length} left as they were, since you stopped`} outcomes={unsent} />
      </Dialog>
    );
  }
  return (
    <Dialog
      title={`${label} ${counted(preview.data ? able.length : runs.length, "run")}?`}
      onClose={() => onClose(false)}
      state={action}
      onStop={() => sending.current?.abort()}
      action={{
        label: action.isPending ? `${sent} of ${able.length}…` : `${label} ${counted(able.length, "run")}`,
        isDangerous: verb === "cancel",
        isDisabled: able.length === 0,
        onSubmit: ({ reason }) => action.mutate({ able: able.map(({ run }) => run), reason: reason || undefined }),
      }}
    >
      <p>{effect}</p>
      {verb === "cancel" && (
        <Field label="Reason (optional)">
          <input name="reason" />
        </Field>
      )}
      <Loaded query={preview}>
        {(outcomes) => (
          <>
            <Outcomes title={`Will be ${done}`} outcomes={able} />
            <Outcomes title="Left as they are" outcomes={outcomes.filter(({ isRefused }) => isRefused)} />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
