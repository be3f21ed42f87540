import { onTestFinished, vi } from "vitest";
import { SHOWING } from "./hooked.ts";
import { MINUTE, openRig } from "./rig.ts";

/** So many minutes after the rig's clock begins. */
const at = (minutes) => new Date(Date.UTC(2030, 0, 1) + minutes * MINUTE).toISOString();

export const firing = (host, start = 0, labels = {}) => ({
  status: "firing",
  labels: { alertname: "Down", host, ...labels },
  annotations: { summary: `${host} is down` },
  startsAt: at(start),
  endsAt: "0001-01-01T00:00:00Z",
});
export const resolved = (host, start, end) => ({ ...firing(host, start), status: "resolved", endsAt: at(end) });

export const flowWith = (settings = "", rules = "") =>
  `triggers: { page: { alert: { secret: am, ${settings} }, ${rules} } }\n${SHOWING}`;

/** A rig whose `notify` posts alerts to the trigger `page` of the flow `f`, as Alertmanager does. */
export async function openAlerted(source?: string, options = {}) {
  vi.stubEnv("BATON_SECRET_AM", "open:sesame");
  onTestFinished(() => void vi.unstubAllEnvs());
  const rig = await openRig(options);
  if (source) await rig.apply("f", source);
  const post = (body, authorization = "Bearer open:sesame") =>
    rig.request("POST", "/v1/hooks/f/page", body, { authorization });
  return {
    ...rig,
    post,
    notify: (alerts, more = {}) => post({ version: "4", receiver: "baton", externalURL: "http://a", alerts, ...more }),
    /** The hosts of the alerts that have started runs. */
    hosts: async () => (await rig.runs("f")).map(({ output }) => output.fired.alert.labels.host).sort(),
    told: async () => (await rig.record("f/page")).map(({ outcome, reason }) => [outcome, reason].join(": ")),
  };
}
