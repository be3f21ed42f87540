import type { Call } from "../../engine/events.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import type { Launch } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Needs } from "../../service/needs.ts";
import { ALERTED, type Fired } from "../values/fired.ts";
import type { Target } from "./declarations.ts";

export const ALERT_FLOW = "baton.alert";

const RETRY = "{ attempts: 10, delay: 10s, backoff: 2, max_delay: 15m }";
/** Delivers one alert. It has no alerts of its own, and no timeouts, which would count while it is queued. */
const SOURCE = `
name: ${ALERT_FLOW}
inputs: { to: {}, alert: {}, subject: {} }
triggers: { webhook: { manual: {} }, mail: { manual: {} }, call: { manual: {} } }
tasks:
  post:
    http: { url: "\${{ inputs.to }}", body: "\${{ inputs.alert }}" }
    retry: ${RETRY}
  send:
    mail: { to: "\${{ inputs.to }}", subject: "\${{ inputs.subject }}", text: "\${{ inputs.alert.text }}" }
    retry: ${RETRY}
  start:
    call: { flow: "\${{ inputs.to }}", input: { alert: "\${{ inputs.alert }}" }, wait: false }
    retry: ${RETRY}
edges: [webhook -> post, mail -> send, call -> start]
`;

/** What a webhook or a flow is given. */
export type AlertBody = {
  /** The same in every try. */
  id: string;
  name: string;
  event: "failed" | "late" | "missing";
  flow: string;
  run: string | null;
  task: string | null;
  error: string | null;
  time: string;
  text: string;
  /** Set if `***` stands for a secret in it. */
  masked?: true;
};

export type Delivery = { target: Target; subject: string; alert: AlertBody; chain: string[]; retentionMs?: number };

/** The run whose alert a call hands to a flow, if it does. */
export function alertPassedBy({ input, extra }: Call): string | undefined {
  const run = member(input.alert, "run");
  const isAlerted = (extra?.fired as Fired | undefined)?.chain?.at(-1) === ALERTED;
  return isAlerted && typeof run === "string" ? parseAttemptId(run)?.run : undefined;
}

/** A delivery is a run, so it is stored, retried and shown as any other. */
export async function deliveryLaunch(
  needs: Pick<Needs, "definitions">,
  dialect: string,
  delivery: Delivery,
): Promise<Launch> {
  const { target, subject, alert, chain, retentionMs } = delivery;
  const fired: Fired = { chain: [...chain, ALERTED] };
  return {
    dialect,
    definition: await needs.definitions.add(JSON.stringify({ source: SOURCE, file: `${ALERT_FLOW}.yaml` })),
    flow: ALERT_FLOW,
    flowVersion: 1,
    trigger: target.by,
    input: { to: target.to, subject, alert },
    alertOf: alert.run ?? undefined,
    retentionMs,
    extra: { fired, turn: digestOf(target.to) },
  };
}
