// What can be done with a trigger's events that reached no run.
import type { ReactElement } from "react";
import { throughMissed } from "../../../src/client/missed.ts";
import type { AnswerOf } from "../../../src/client/routes.ts";
import type { TriggerRecord } from "../../../src/service/triggers/trigger-json.ts";
import { call, path } from "../../api/client.ts";
import { inNamespace } from "../../api/namespace.ts";
import { useAction } from "../../api/queries.ts";
import { useMay } from "../../api/session.ts";
import { ActionButton } from "../../ui/action-button.tsx";
import { counted } from "../../ui/counted.ts";
import { Problem } from "../../ui/feedback.tsx";
import { SINGLE_PRESS } from "../../ui/single-press.ts";

type Entry = TriggerRecord["record"][number] & Pick<TriggerRecord, "flow" | "trigger">;
type FiredPage = AnswerOf<"POST /v1/triggers/:flow/:trigger/fire-all">;
type DiscardedPage = AnswerOf<"POST /v1/triggers/:flow/:trigger/discard">;

export function MissedEvent({ flow, trigger, entry, unreadBytes }: Entry): ReactElement {
  const base = path`/v1/triggers/${flow}/${trigger}`;
  const fire = useAction(() => call("POST", `${base}/fire`, { entry }));
  const address = inNamespace(`${base}/missed/${entry}${unreadBytes === null ? "" : "/bytes"}`);
  return (
    <>
      <a href={address} download={`${trigger}-${entry}${unreadBytes === null ? ".json" : ""}`}>
        Download
      </a>
      {useMay()("operate") && (
        <>
          <button type="button" className="small" onClick={() => fire.mutate()} {...SINGLE_PRESS}>
            Fire again
          </button>
          <ActionButton
            label="Discard"
            title={`Discard the event of entry ${entry}`}
            isDangerous
            act={() => call("POST", `${base}/discard`, { entry })}
          >
            <p>The event is deleted, and can no longer be fired.</p>
          </ActionButton>
        </>
      )}
      <Problem error={fire.error} />
    </>
  );
}

export function AllMissed({ flow, trigger, missedCount }: TriggerRecord): ReactElement {
  const base = path`/v1/triggers/${flow}/${trigger}`;
  const fire = useAction(() =>
    throughMissed(["fired", "missed"], (upTo) => call<FiredPage>("POST", `${base}/fire-all`, { upTo })),
  );
  const discard = (): Promise<unknown> =>
    throughMissed(["discarded"], (upTo) => call<DiscardedPage>("POST", `${base}/discard`, { all: true, upTo }));
  return (
    <section className="stack" aria-label={`Events of ${trigger} that reached no run`}>
      <p>{counted(missedCount, "event")} reached no run.</p>
      {useMay()("operate") && (
        <div className="row">
          <button
            type="button"
            className="small"
            disabled={fire.isPending}
            onClick={() => fire.mutate()}
            {...SINGLE_PRESS}
          >
            Fire all again
          </button>
          <ActionButton label="Discard all" title={`Discard all such events of ${trigger}`} isDangerous act={discard}>
            <p>The events are deleted, and can no longer be fired.</p>
          </ActionButton>
        </div>
      )}
      {fire.data && (
        <p role="status">
          {fire.data.fired} fired, and {fire.data.missed} reached no run again.
        </p>
      )}
      <Problem error={fire.error} />
    </section>
  );
}
