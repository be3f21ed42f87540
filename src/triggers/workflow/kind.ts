import { FLOW_NAME, FLOW_NAME_RULE } from "../../catalog/flow-name.ts";
import { NAMESPACE_NAME, NAMESPACE_RULE } from "../../engine/namespace.ts";
import type { EndStatus } from "../../engine/run.ts";
import { about, either, listOf, matching, oneOf, optionalSettings, TEXT } from "../../expressions/shapes.ts";
import { itemsOf, type TriggerKind } from "../kind.ts";

const ENDINGS = ["succeeded", "failed", "canceled", "completed"];
const NAMESPACE = matching(NAMESPACE_NAME, `a namespace's name: ${NAMESPACE_RULE}`);

export type After = { flow: string; on: EndStatus[] };

/** It needs no source, since a run that ends sends a notice in the same transaction. */
export const workflow: TriggerKind<{ after?: After; from?: string[] }> = {
  shape: () =>
    about(
      "Fired by another flow's call or, with after, when another flow's run ends.",
      optionalSettings({
        after: about("The flow to follow.", TEXT),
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
    const [after, on, from] = ["after", "on", "from"].map((key) => setting.get(key));
    if (after)
      from?.report("value.invalid", 'Nobody can call a trigger that has "after". Give "from" a trigger of its own.');
    if (!after) on?.report("key.missing", '"on" needs "after", which names the flow to follow.');
    else if (!FLOW_NAME.test(after.text)) after.report("value.invalid", `"after" must be ${FLOW_NAME_RULE}.`);
    const words = on ? itemsOf(on).map(({ text }) => text) : ["succeeded"];
    const statuses = words.flatMap((word) => (word === "completed" ? ["succeeded", "failed"] : word));
    if (after) return { after: { flow: after.text, on: statuses as EndStatus[] } };
    return from ? { from: itemsOf(from).map(({ text }) => text) } : {};
  },
  facts: ["run"],
  describe: ({ after }) => after && `after ${after.flow} ${after.on.join(" or ")}`,
  label: ({ after }) => after?.flow,
  requires: ({ after }) => ({ flow: after?.flow }),
};
