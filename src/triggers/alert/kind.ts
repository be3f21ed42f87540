import { formatDuration, parseDurationMs } from "../../expressions/duration.ts";
import { about, DURATION, either, listOf, mapOf, settings, TEXT } from "../../expressions/shapes.ts";
import { TEMPLATE_START } from "../../expressions/template.ts";
import { itemsOf, type Setting, type TriggerKind } from "../kind.ts";
import { hookAddress, SECRET_NAME } from "../webhook/settings.ts";
import { type AlertSettings, eventOf } from "./event.ts";

export const alert: TriggerKind<AlertSettings> = {
  shape: () =>
    about(
      "Fires once for each alert that Prometheus' Alertmanager posts to /v1/hooks/FLOW/TRIGGER.",
      settings(
        { secret: about("The name of the secret that Alertmanager sends as its token or password.", SECRET_NAME) },
        {
          match: about(
            "The value that each of these labels must have, or a list of values. Default: all alerts.",
            mapOf(either("text, or a list of texts", TEXT, listOf(TEXT, 1))),
          ),
          hold: about("An alert that resolves within this time starts nothing. Default: 0s.", DURATION),
        },
      ),
    ),
  read: (setting) => ({
    secret: setting.main("secret").text,
    match: (setting.get("match")?.pairs() ?? []).map(([label, values]) => [label, itemsOf(values).map(readValue)]),
    holdMs: parseDurationMs(setting.get("hold")?.text) ?? 0,
  }),
  facts: ["alert"],
  describe: (own, ...place) =>
    `${hookAddress(...place)} (${describeAlerts(own)}${own.holdMs > 0 ? `, held for ${formatDuration(own.holdMs)}` : ""})`,
  label: describeAlerts,
  requires: ({ secret }) => ({ secret }),
  keepsFailures: true,
  eventOf,
  receive: async (...given) => (await import("./receive.ts")).receive(...given),
};

function readValue(value: Setting): string {
  if (value.text.includes(TEMPLATE_START))
    value.report("value.invalid", 'A value in "match" is compared as it is written. For an expression, use "if".');
  return value.text;
}

function describeAlerts({ match }: AlertSettings): string {
  const labels = match.map(([label, values]) => `${label}=${values.join("|")}`);
  return labels.length > 0 ? `alerts with ${labels.join(" ")}` : "all alerts";
}
