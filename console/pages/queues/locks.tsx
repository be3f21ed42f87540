import type { ReactElement, ReactNode } from "react";
import { Link } from "wouter";
import type { LockJson } from "../../../src/service/runs/locks.ts";
import { call } from "../../api/client.ts";
import { useGet } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { ActionButton } from "../../ui/action-button.tsx";
import { Field } from "../../ui/form.tsx";
import { Card } from "../../ui/page.tsx";
import { runHref, shortId } from "../../ui/run-link.tsx";
import { Table } from "../../ui/table.tsx";

const NAMED_ASKERS = 3;

type Asker = LockJson["holders"][number];

const nameOf = ({ flow, task }: Asker): string => (task ? `${flow}: ${task}` : flow);

function Askers({ askers, count }: { askers: Asker[]; count: number }): ReactElement {
  const named = askers.slice(0, NAMED_ASKERS);
  return (
    <>
      {[...named.entries()].map(([at, asker]) => (
        <Link key={at} className="clip-first" href={runHref(asker.run)} title={nameOf(asker)}>
          <span className="clip">{nameOf(asker)}</span> <span className="mono">{shortId(asker.run)}</span>
        </Link>
      ))}
      {count > named.length && <span className="muted">and {(count - named.length).toLocaleString("en")} more</span>}
    </>
  );
}

function Break({ lock: { name, holders } }: { lock: LockJson }): ReactElement {
  return (
    <ActionButton
      label="Break"
      title={`Break the lock ${name}`}
      isDangerous
      act={({ holder, reason }) => call("POST", "/v1/locks/break", { name, holder, reason: reason || undefined })}
    >
      <p>Its holder goes on without it, and the next in line begins, so the two will overlap.</p>
      <Field label="Take it from">
        <select name="holder">
          {holders.map((holder) => (
            <option key={holder.id} value={holder.id}>
              {shortId(holder.run)}, {nameOf(holder)}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Reason">
        <input name="reason" />
      </Field>
    </ActionButton>
  );
}

export function Locks(): ReactNode {
  const { data: locks = [] } = useGet<LockJson[]>("/v1/locks");
  const mayOperate = useMay()("operate");
  if (locks.length === 0) return null;
  return (
    <Card title="Locks" isFlush>
      <Table
        label="Locks"
        rows={locks}
        keyOf={({ name }) => name}
        columns={[
          { head: "Lock", className: "wide", cell: ({ name }) => <strong>{name}</strong> },
          { head: "Held by", cell: ({ holders, held }) => <Askers askers={holders} count={held} /> },
          {
            head: "In line",
            className: "extra",
            cell: ({ line, waiting }) => <Askers askers={line} count={waiting} />,
          },
          {
            head: "Actions",
            isQuiet: true,
            className: "end",
            cell: (lock) => mayOperate && lock.holders.length > 0 && <Break lock={lock} />,
          },
        ]}
      />
    </Card>
  );
}
