import { ALERT_FLOW } from "../../catalog/flow-name.ts";
import type { Call } from "../../engine/events.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { consoleBase } from "../../engine/namespace.ts";
import type { Launch } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Needs } from "../../service/needs.ts";
import { ALERTED, type Fired } from "../values/fired.ts";
import type { Target } from "./declarations.ts";

const TO = '"${{ inputs.to }}"';
const RETRY = "{ attempts: 10, delay: 10s, backoff: 2, max_delay: 15m }";
/** Delivers one alert. It has no alerts of its own, and no timeouts, which would count while it is queued. */
const sourceFor = (url: string, to: string, flow: string): string => `
name: ${ALERT_FLOW}
inputs: { to: {}, alert: {}, subject: {} }
triggers: { webhook: { manual: {} }, mail: { manual: {} }, call: { manual: {} } }
tasks:
  post:
    http: { url: ${url}, body: "\${{ inputs.alert }}" }
    retry: ${RETRY}
  send:
    mail: { to: ${to}, subject: "\${{ inputs.subject }}", text: "\${{ inputs.alert.text }}" }
    retry: ${RETRY}
  start:
    call: { flow: ${flow}, input: { alert: "\${{ inputs.alert }}" }, wait: false }
    retry: ${RETRY}
edges: [webhook -> post, mail -> send, call -> start]
`;

/** What a webhook or a flow is given. */
export type AlertBody = {
  /** The same in every try. */
  id: string;
  name: string;
  event: "failed" | "late" | "missing" | "approval";
  flow: string;
  run: string | null;
  task: string | null;
  error: string | null;
  time: string;
  text: string;
  /** For an approval: what it asks, and where the console shows it. A server without a port has no link. */
  message?: string;
  link?: string | null;
  /** Set if `***` stands for a secret in it. */
  masked?: true;
};

export type Delivery = {
  target: Target;
  subject: string;
  alert: AlertBody;
  chain: string[];
  retentionMs?: number;
  /** Those that the target names. */
  settings?: Record<string, string>;
  /** The attempt to link to. */
  attempt?: number;
};

/** The run whose alert a call hands to a flow, if it does. */
export function alertPassedBy({ input, extra }: Call): string | undefined {
  const run = member(input.alert, "run");
  const isAlerted = (extra?.fired as Fired | undefined)?.chain?.at(-1) === ALERTED;
  return isAlerted && typeof run === "string" ? parseAttemptId(run)?.run : undefined;
}

function withLink({ namespace, server }: Needs, { alert, attempt }: Delivery): AlertBody {
  if (attempt === undefined) return alert;
  if (server.consoleUrl === undefined) return { ...alert, link: null };
  const link = new URL(`${consoleBase(namespace)}/runs/${alert.run}?attempt=${attempt}`, server.consoleUrl);
  return { ...alert, link: link.href, text: `${alert.text}\n\n${link}` };
}

/** A delivery is a run, so it is stored, retried and shown as any other. */
export async function deliveryLaunch(needs: Needs, dialect: string, delivery: Delivery): Promise<Launch> {
  const { target, subject, alert, chain, settings, retentionMs } = delivery;
  // Expressions become part of the flow's text, so that a secret is filled in and masked as in any task.
  const written = (by: Target["by"]): string => (target.settings && target.by === by ? JSON.stringify(target.to) : TO);
  const source = sourceFor(written("webhook"), written("mail"), written("call"));
  const fired: Fired = { chain: [...chain, ALERTED] };
  return {
    dialect,
    definition: await needs.definitions.add(JSON.stringify({ source, file: `${ALERT_FLOW}.yaml` })),
    flow: ALERT_FLOW,
    flowVersion: 1,
    trigger: target.by,
    input: { to: target.to, subject, alert: withLink(needs, delivery) },
    settings,
    alertOf: alert.run ?? undefined,
    retentionMs,
    extra: { fired, turn: digestOf(target.to) },
  };
}
