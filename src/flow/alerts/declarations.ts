import { FLOW_NAME, FLOW_NAME_RULE } from "../../catalog/flow-name.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import { ExpressionSyntaxError } from "../../expressions/expression.ts";
import type { Json } from "../../expressions/json.ts";
import { SECRET_NAME } from "../../expressions/secret-name.ts";
import {
  about,
  either,
  listOf,
  oneOf,
  type Shape,
  STRING,
  settings,
  TEXT,
  TIME_LIMIT,
} from "../../expressions/shapes.ts";
import { compileTemplate } from "../../expressions/template.ts";
import { itemsOf, type Surroundings } from "../../triggers/kind.ts";
import { readSchedule, timesShape } from "../../triggers/schedule/kind.ts";
import type { Schedule } from "../../triggers/timetable.ts";
import type { Field } from "../read/field.ts";
import { noteSetting } from "../values/settings.ts";
import { isTemplated } from "../values/values.ts";
import { checkUrl } from "../verbs/http.ts";
import { ADDRESSES, checkAddresses } from "../verbs/mail.ts";

const CHANNELS = ["webhook", "mail", "call"] as const;
const USUAL_EVENTS = ["failed", "late"];
const EVENTS = [...USUAL_EVENTS, "approval"];

/** `settings` is set if `to` holds expressions, and lists those that they name. */
export type Target = { by: (typeof CHANNELS)[number]; to: Json; settings?: string[] };

export interface Alert {
  target: Target;
  on: string[];
  /** When to look for a success, and how far back. Without `withinMs`, that is to the time before. */
  missing?: { schedule: Schedule; withinMs?: number };
}

export function alertShape(): Shape {
  const check = timesShape(
    { cron: "The times by which a run must have succeeded.", exceptDays: "no run is expected" },
    { within: about("How old the success may be. Default: since the time before.", TIME_LIMIT) },
  );
  return settings(
    {},
    {
      webhook: about("The URL to which the alert is posted as JSON. It may name a secret.", STRING),
      mail: about("Who is sent the alert by mail.", ADDRESSES),
      call: about('The flow that is started, with the input "alert".', TEXT),
      on: about(
        "What a run alerts of. Default: failed and late.",
        either("failed, late, approval or a list of them", oneOf(...EVENTS), listOf(oneOf(...EVENTS))),
      ),
      missing: about("Also alerts if no run has succeeded by these times.", check),
    },
  );
}

export function readAlerts(root: Field, around: Surroundings): Record<string, Alert> {
  const alerts = [...(root.get("alerts")?.entries ?? [])].map(([name, { key, value }]): [string, Alert] => {
    const [on, check] = [value.get("on"), value.get("missing")];
    if (check && root.get("triggers")?.get(name))
      key.report("name.taken", `A trigger is named "${name}" too, and "baton triggers" lists both. Rename one.`);
    const missing: Alert["missing"] = check && {
      // An outage is when a run is most likely missing, so the last check that it held up is still made.
      schedule: { ...readSchedule(check, around), overlap: "allow", catchUp: "latest" },
      withinMs: parseDurationMs(check.get("within")?.text),
    };
    return [name, { target: readTarget(value), on: on ? itemsOf(on).map(({ text }) => text) : USUAL_EVENTS, missing }];
  });
  return Object.fromEntries(alerts);
}

function readTarget(alert: Field): Target {
  const [by = "webhook", second] = CHANNELS.filter((key) => alert.get(key));
  const to = alert.get(by);
  if (!to || second) alert.report("alert.channel", `An alert needs exactly one of ${CHANNELS.join(", ")}.`);
  const [templates, names] = [itemsOf(to).filter(isTemplated), new Set<string>()];
  for (const item of templates) checkTemplate(item, by, names);
  if (to && by === "webhook") checkUrl(to);
  if (to && by === "mail") checkAddresses(to);
  if (to && by === "call" && !isTemplated(to) && !FLOW_NAME.test(to.text))
    to.report("value.invalid", `This must be ${FLOW_NAME_RULE}.`);
  const written = to?.form === "scalar" ? to.text : (to?.value ?? null);
  return { by, to: written, ...(templates.length > 0 && { settings: [...names] }) };
}

/** It is worked out as the alert is delivered, where the run is not in view, and there may be none. */
function checkTemplate(field: Field, by: Target["by"], settingNames: Set<string>): void {
  try {
    for (const reference of compileTemplate(field.text).references) {
      const [root, name = ""] = reference.path;
      if (root === "settings") noteSetting(settingNames, field, reference);
      else if (root !== "secrets" || by !== "webhook" || !SECRET_NAME.test(name)) {
        const rule = "An alert's destination can use only settings.NAME, and a webhook also secrets.NAME.";
        field.report("value.invalid", `${rule} To work out more, call a flow.`, reference.offset);
      }
    }
  } catch (error) {
    if (!(error instanceof ExpressionSyntaxError)) throw error;
    field.report("expression.syntax", `Invalid JavaScript: ${error.message}.`, error.offset);
  }
}
