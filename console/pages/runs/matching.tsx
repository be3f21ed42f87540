import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ArrowUpFromLine, Ban, CheckCheck, type LucideIcon, RotateCcw } from "lucide-react";
import { type ReactElement, useEffect, useRef, useState } from "react";
import {
  countMatching,
  DEFAULT_RATE,
  MAX_RATE,
  MIGRATION_RATE,
  matchingPages,
  type SendPage,
} from "../../../src/client/matching.ts";
import { groupBy } from "../../../src/expressions/group-by.ts";
import type { MigratedPage } from "../../../src/service/runs/migrate.ts";
import { call, type Query } from "../../api/client.ts";
import { useAction } from "../../api/queries.ts";
import { counted } from "../../ui/counted.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Loaded } from "../../ui/feedback.tsx";
import { Field, type Fields } from "../../ui/form.tsx";
import { RunLink } from "../../ui/run-link.tsx";
import { RenamedTasks, type TaskMap } from "../run/renamed-tasks.tsx";
import "./matching.css";

const PREVIEWED = 200;
const REASONS_SHOWN = 20;
const EXAMPLES_SHOWN = 3;

interface Change {
  /** The last part of its route. */
  verb: string;
  label: string;
  confirm: string;
  done: string;
  icon: LucideIcon;
  /** The statuses of the runs that it can change. */
  fits: string[];
  effect: string;
  changesVersion?: boolean;
}

export const CHANGES = {
  retry: {
    verb: "retry",
    label: "Retry with the latest version",
    confirm: "Retry",
    done: "retried",
    icon: RotateCcw,
    fits: ["failed"],
    effect: "Each failed run moves to the latest version, and goes on from where it failed. What succeeded is kept.",
    changesVersion: true,
  },
  migrate: {
    verb: "migrate",
    label: "Migrate",
    confirm: "Migrate",
    done: "migrated",
    icon: ArrowUpFromLine,
    fits: ["running", "paused", "failed"],
    effect: "Each run moves to the latest version, and stays where it is. None is retried.",
    changesVersion: true,
  },
  acknowledge: {
    verb: "acknowledge",
    label: "Acknowledge",
    confirm: "Acknowledge",
    done: "acknowledged",
    icon: CheckCheck,
    fits: ["failed"],
    effect: "Each failure is marked as seen, and leaves the list of what needs attention.",
  },
  cancel: {
    verb: "cancel",
    label: "Cancel all",
    confirm: "Cancel",
    done: "canceled",
    icon: Ban,
    fits: ["running", "paused"],
    effect: "In each run that is going, open tasks and called runs stop. Cleanups still run.",
  },
} satisfies Record<string, Change>;

type Outcome = MigratedPage["runs"][number];
export type Asked = { change: Change; filter: Query };

export function ChangeButton({ onAsk, ...asked }: Asked & { onAsk(asked: Asked): void }): ReactElement {
  const { icon: Icon, label } = asked.change;
  return (
    <button type="button" className="small" onClick={() => onAsk(asked)}>
      <Icon aria-hidden /> {label}…
    </button>
  );
}

/** Counts the runs that match and tries the newest, changes them all if that is confirmed, and says what was refused. */
export function MatchingDialog({ change, filter, onClose }: Asked & { onClose(): void }): ReactElement {
  const { verb, confirm, done, effect, changesVersion } = change;
  const [map, setMap] = useState<TaskMap>();
  const [keep, setKeep] = useState(false);
  const given = Object.entries(filter).filter(([, value]) => value !== "");
  const request = { ...Object.fromEntries(given), map, ...(verb === "retry" && { latest: true, keep }) };
  const sender =
    (more?: object, signal?: AbortSignal): SendPage<Outcome> =>
    (page) =>
      call("POST", `/v1/runs/${verb}`, { ...request, ...more, ...page }, signal);

  const [outcomes, setOutcomes] = useState<Outcome[]>([]);
  const sending = useRef<AbortController>(undefined);
  // Leaving the page stops it too.
  useEffect(() => () => sending.current?.abort(), []);
  const action = useAction(async ({ rate, reason }: Fields) => {
    if (!preview.data) return;
    sending.current = new AbortController();
    const pace = { rate: Number(rate), signal: sending.current.signal };
    for await (const page of matchingPages(sender({ reason: reason || undefined }), preview.data, pace))
      setOutcomes((before) => [...before, ...page]);
  });
  const preview = useQuery({
    queryKey: ["matching", verb, request],
    async queryFn({ signal }) {
      const send = sender(undefined, signal);
      const count = await countMatching(send);
      return { ...count, runs: (await send({ dryRun: true, limit: PREVIEWED, before: count.before })).runs };
    },
    enabled: action.isIdle,
    placeholderData: keepPreviousData,
    staleTime: "static",
    gcTime: 0,
  });
  const total = preview.data?.total ?? 0;
  const isFutile = total <= PREVIEWED && !preview.data?.runs.some(isChanged);

  if (!action.isIdle) {
    const left = total - outcomes.length;
    return (
      <Dialog
        key="sent"
        title={`${counted(outcomes.filter(isChanged).length, "run")} ${done}${action.isPending ? " so far" : ""}`}
        onClose={onClose}
        state={action}
        onStop={() => sending.current?.abort()}
      >
        <progress aria-label="Runs that have had their turn" value={outcomes.length} max={total} />
        {left > 0 && (
          <p>
            {action.isPending
              ? `${counted(left, "run")} to go. Keep this page open.`
              : `${counted(left, "run")} did not get a turn.`}
          </p>
        )}
        <Unchanged outcomes={outcomes} />
      </Dialog>
    );
  }
  return (
    <Dialog
      title={preview.data ? `${confirm} ${counted(total, "run")}?` : `${confirm} the runs that match?`}
      onClose={onClose}
      action={{
        label: `${confirm} ${counted(total, "run")}`,
        isDangerous: verb === "cancel",
        isDisabled: isFutile || !preview.isSuccess || preview.isPlaceholderData,
        onSubmit: (fields) => action.mutate(fields),
      }}
    >
      <p>{effect}</p>
      <Loaded query={preview}>
        {({ runs }) => (
          <>
            <p role="status">
              {runs.length < total ? `Of the newest ${runs.length}, ` : ""}
              {counted(runs.filter(isChanged).length, "run")} would be {done}.
            </p>
            <Unchanged outcomes={runs} />
            {(keep || runs.some(({ refused }) => refused?.includes("--keep"))) && (
              <label className="check">
                <input type="checkbox" checked={keep} onChange={({ target }) => setKeep(target.checked)} />
                Keep: what ran because of the failure undid nothing
              </label>
            )}
          </>
        )}
      </Loaded>
      {changesVersion && <RenamedTasks onChange={setMap} />}
      {verb === "cancel" && (
        <Field label="Reason (optional)">
          <input name="reason" />
        </Field>
      )}
      <Field label="Runs a second">
        <input
          name="rate"
          type="number"
          min={1}
          max={MAX_RATE}
          defaultValue={verb === "migrate" ? MIGRATION_RATE : DEFAULT_RATE}
          required
        />
      </Field>
    </Dialog>
  );
}

function isChanged({ refused, moves }: Outcome): boolean {
  return refused === null && moves !== false;
}

/** By reason, the commonest first. */
function Unchanged({ outcomes }: { outcomes: Outcome[] }): ReactElement | false {
  const unchanged = outcomes.filter((outcome) => !isChanged(outcome));
  const groups = [...groupBy(unchanged, ({ refused }) => refused ?? "The run has the latest version already.")];
  const title = `${counted(unchanged.length, "run")} left unchanged`;
  return (
    unchanged.length > 0 && (
      <section className="unchanged-runs" aria-label={title}>
        <h3>{title}</h3>
        <ul>
          {groups
            .sort(([, a], [, b]) => b.length - a.length)
            .slice(0, REASONS_SHOWN)
            .map(([reason, runs]) => (
              <li key={reason}>
                <strong>{counted(runs.length, "run")}:</strong> {reason}
                {runs.slice(0, EXAMPLES_SHOWN).map(({ id }) => (
                  <RunLink key={id} id={id} />
                ))}
              </li>
            ))}
          {groups.length > REASONS_SHOWN && <li>and {counted(groups.length - REASONS_SHOWN, "other reason")}</li>}
        </ul>
      </section>
    )
  );
}
