import { FLOW_NAME, FLOW_NAME_RULE } from "../../catalog/flow-name.ts";
import { NAMESPACE_NAME, NAMESPACE_RULE } from "../../engine/namespace.ts";
import type { EndStatus } from "../../engine/run.ts";
import { about, either, listOf, matching, oneOf, optionalSettings, TEXT } from "../../expressions/shapes.ts";
import { itemsOf, type TriggerKind } from "../kind.ts";

const ENDINGS = ["succeeded", "failed", "canceled", "completed"];
const NAMESPACE = matching(NAMESPACE_NAME, `a namespace's name: ${NAMESPACE_RULE}`);

const MAX_FOLLOWED = 100;

/** It has one `flow`, each end of which fires, or `flows` whose runs are matched. */
export type After = { flow?: string; flows?: string[]; match?: string; on: EndStatus[] };

/** It needs no source, since a run that ends sends a notice in the same transaction. */
export const workflow: TriggerKind<{ after?: After; from?: string[] }> = {
  shape: () =>
    about(
      "Fired by another flow's call or, with after, when another flow's run ends.",
      optionalSettings({
        after: about(
          "The flow to follow, or a list of flows that must all have ended for one value of match.",
          either("a flow's name, or a list of them", TEXT, listOf(TEXT, 1)),
        ),
        match: about("JavaScript over trigger.run. Default: the date of the first run in its chain.", TEXT),
        from: about(
          "The other namespaces that may call it, as NAMESPACE/FLOW.",
          either("a namespace, or a list of them", NAMESPACE, listOf(NAMESPACE, 1)),
        ),
        on: about(
          "How its run must have ended. Default: succeeded.",
          either(`one or a list of ${ENDINGS.join(", ")}`, oneOf(...ENDINGS), listOf(oneOf(...ENDINGS), 1)),
        ),
      }),
    ),
  read(setting) {
    const [after, on, from, match] = ["after", "on", "from", "match"].map((key) => setting.get(key));
    if (after)
      from?.report("value.invalid", 'Nobody can call a trigger that has "after". Give "from" a trigger of its own.');
    if (!after) on?.report("key.missing", '"on" needs "after", which names the flow to follow.');
    if (after?.form !== "list") match?.report("key.missing", '"match" needs "after" to be a list of flows.');
    const flows = new Set<string>();
    for (const item of itemsOf(after)) {
      if (!FLOW_NAME.test(item.text)) item.report("value.invalid", `"after" must be ${FLOW_NAME_RULE}.`);
      else if (flows.has(item.text)) item.report("value.invalid", `"after" has ${item.text} already.`);
      flows.add(item.text);
    }
    if (flows.size > MAX_FOLLOWED) after?.report("limit", `"after" may list at most ${MAX_FOLLOWED} flows.`);
    const words = on ? itemsOf(on).map(({ text }) => text) : ["succeeded"];
    const statuses = words.flatMap((word) => (word === "completed" ? ["succeeded", "failed"] : word));
    const followed = after?.form === "list" ? { flows: [...flows], match: match?.text } : { flow: after?.text };
    if (after) return { after: { ...followed, on: statuses as EndStatus[] } };
    return from ? { from: itemsOf(from).map(({ text }) => text) } : {};
  },
  facts: ["run", "runs", "match"],
  describe: ({ after }) =>
    after &&
    `after ${followedBy(after).join(" and ")} ${after.on.join(" or ")}${after.flows ? ` for one ${after.match ?? "date"}` : ""}`,
  label: ({ after }) => after && followedBy(after).join(", "),
  requires: ({ after }) => ({ flows: after && followedBy(after) }),
};

export function followedBy({ flow, flows = [] }: After): string[] {
  return flow === undefined ? flows : [flow];
}
