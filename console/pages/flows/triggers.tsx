import { CirclePlay, CircleX, Hourglass, type LucideIcon, Replace, Send, SkipForward, TimerOff } from "lucide-react";
import { type ReactElement, useState } from "react";
import type { DefinitionJson } from "../../../src/flow/operations/flows.ts";
import { pendingLines } from "../../../src/service/triggers/pending-text.ts";
import type { TriggerRecord } from "../../../src/service/triggers/trigger-json.ts";
import { call, path, withQuery } from "../../api/client.ts";
import { useAction, useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { counted } from "../../ui/counted.ts";
import { Empty, Loaded, Problem } from "../../ui/feedback.tsx";
import { Card } from "../../ui/page.tsx";
import { RunLink } from "../../ui/run-link.tsx";
import { SINGLE_PRESS } from "../../ui/single-press.ts";
import { Badge, type Tone } from "../../ui/status.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { exactTime, When } from "../../ui/time.tsx";
import { YAML } from "./links.ts";
import { AllMissed, MissedEvent } from "./missed.tsx";

type Firing = TriggerRecord["record"][number] & Pick<TriggerRecord, "flow" | "trigger">;

const TIMES_SHOWN = 5;
const ENTRIES_SHOWN = 8;
const OUTCOMES: Record<Firing["outcome"], [Tone, LucideIcon]> = {
  started: ["good", CirclePlay],
  signaled: ["good", Send],
  kept: ["plain", Hourglass],
  replaced: ["plain", Replace],
  expired: ["warn", TimerOff],
  skipped: ["warn", SkipForward],
  failed: ["bad", CircleX],
};
const COLUMNS: Column<Firing>[] = [
  { head: "When", cell: ({ at }) => <When at={at} /> },
  {
    head: "Outcome",
    cell: ({ outcome }) => (
      <Badge tone={OUTCOMES[outcome][0]} icon={OUTCOMES[outcome][1]}>
        {outcome}
      </Badge>
    ),
  },
  {
    head: "For",
    className: "extra",
    cell: ({ due, subject, key }) => (
      <div className="clip trigger-subject" title={subject ?? undefined}>
        {due ? exactTime(due) : [key, subject].filter(Boolean).join(", ")}
      </div>
    ),
  },
  {
    head: "Run or reason",
    className: "wide",
    cell: (firing) => (
      <div className="row">
        {firing.run && <RunLink id={firing.run} />} {firing.reason} {firing.canFireAgain && <MissedEvent {...firing} />}
      </div>
    ),
  },
];

export function Triggers({ flow: { name, dialect, latest } }: { flow: DefinitionJson }): ReactElement {
  const read = useGet<TriggerRecord[]>(withQuery(path`/v1/definitions/${name}/triggers`, { dialect }));
  return (
    <Loaded query={read}>
      {(triggers) => {
        const asked = Object.entries(latest?.triggers ?? {}).filter(([each]) =>
          triggers.every(({ trigger }) => trigger !== each),
        );
        return (
          <>
            {triggers.length === 0 && (
              <Card>
                <Empty title="Nothing starts it by itself">
                  {dialect === YAML
                    ? "Give it a schedule, webhook, file or message trigger, or one that follows another flow."
                    : "Schedules that are saved for it under /api/scheduler show here, and so do the brokers' events that start it."}
                </Empty>
              </Card>
            )}
            {triggers.map((trigger) => (
              <TriggerCard key={trigger.trigger} {...trigger} dialect={dialect} />
            ))}
            {asked.length > 0 && (
              <Card title="Fired on request" isFlush>
                <Table
                  label="Triggers that are fired on request"
                  rows={asked}
                  keyOf={([each]) => each}
                  columns={[
                    { head: "Trigger", cell: ([each]) => each },
                    {
                      head: "Fired by",
                      cell: ([, { kind, confirm }]) =>
                        kind === "manual" ? `A person${confirm ? ", who confirms it" : ""}` : "Another flow's call",
                    },
                    {
                      head: "Description",
                      isQuiet: true,
                      className: "wide extra",
                      cell: ([, { description }]) => description,
                    },
                  ]}
                />
              </Card>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

export function TriggerCard(shown: TriggerRecord & { dialect: string }): ReactElement {
  const { dialect, flow, trigger, kind, when, enabled, next, waiting, problem, record } = shown;
  const [isWhole, setWhole] = useState(false);
  // Conductor's schedules have routes of their own.
  const isAddressed = dialect === YAML || kind !== "schedule";
  const toggle = useAction(() =>
    isAddressed
      ? call("POST", path`/v1/triggers/${flow}/${trigger}/${enabled ? "disable" : "enable"}`, { when })
      : call("PUT", path`/api/scheduler/schedules/${trigger}/${enabled ? "pause" : "resume"}`),
  );
  const state = enabled ? "On" : "Off";
  const control = useMay()("operate") ? (
    <button
      type="button"
      role="switch"
      className="quiet trigger-switch"
      aria-checked={enabled}
      aria-label={`${trigger} is ${state.toLowerCase()}`}
      onClick={() => toggle.mutate()}
      {...SINGLE_PRESS}
    >
      {state}
    </button>
  ) : (
    <Badge tone={enabled ? "good" : "plain"}>{state}</Badge>
  );
  const title = (
    <>
      {trigger} <Badge>{kind}</Badge>
    </>
  );
  const entries = record.map((entry) => ({ ...entry, flow, trigger }));
  const pending = pendingLines(shown, exactTime);

  return (
    <Card title={title} actions={kind !== "absent" && control} isFlush>
      <Problem error={toggle.error ?? (problem ? new Error(problem) : null)} />
      <div className="trigger-card">
        <div className="stack">
          <code>{when}</code>
          {!enabled && (
            <p className="muted">
              It starts nothing while it is off, and{" "}
              {["message", "conductor event"].includes(kind)
                ? "messages stay in the broker"
                : "makes up for nothing later"}
              .
            </p>
          )}
          {shown.missedCount > 0 && isAddressed && <AllMissed {...shown} />}
          {waiting.length > 0 && <p>{counted(waiting.length, "due time")} in line to start</p>}
          {pending.length > 0 && (
            <section aria-label={`What ${trigger} waits for`}>
              <h3>Waiting</h3>
              <ul>
                {pending.map((line) => (
                  <li key={line}>{line}</li>
                ))}
              </ul>
            </section>
          )}
          {next.length > 0 && (
            <section aria-label={`Next times of ${trigger}`}>
              <h3>Next, in your time zone</h3>
              <ul>
                {next.slice(0, TIMES_SHOWN).map((at) => (
                  <li key={at}>
                    {exactTime(at)} <When at={at} />
                  </li>
                ))}
              </ul>
            </section>
          )}
        </div>
        <div>
          {record.length === 0 ? (
            <Empty title="It has not fired yet">Each start, and each time that is skipped, is recorded here.</Empty>
          ) : (
            <Table
              label={`Record of ${trigger}`}
              rows={isWhole ? entries : entries.slice(0, ENTRIES_SHOWN)}
              keyOf={({ entry }) => String(entry)}
              columns={COLUMNS}
            />
          )}
          {record.length > ENTRIES_SHOWN && (
            <button type="button" className="small" onClick={() => setWhole(!isWhole)}>
              {isWhole ? "Show fewer" : `Show the last ${record.length}`}
            </button>
          )}
        </div>
      </div>
    </Card>
  );
}
