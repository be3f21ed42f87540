import { FLOW_NAME, FLOW_NAME_RULE } from "../../catalog/flow-name.ts";
import type { Call } from "../../engine/events.ts";
import type { Hook, Node } from "../../engine/kind.ts";
import { callKind, undoCallKind } from "../../engine/kinds/call.ts";
import { NAMESPACE_NAME } from "../../engine/namespace.ts";
import { CALLED_RUN } from "../../engine/undo-state.ts";
import { about, aloneOrInMap, BOOLEAN, OBJECT, TEXT } from "../../expressions/shapes.ts";
import { RESUME } from "../commands.ts";
import { ALERTED, alertedChain } from "../values/fired.ts";
import { asksAlike } from "../values/request.ts";
import { isTemplated } from "../values/values.ts";
import type { Verb } from "./verb.ts";

const UNDO_CALLED: Node = { name: CALLED_RUN, edges: [], kind: undoCallKind((caller) => ({ op: "undo", caller })) };

export const call: Verb = {
  shape: () =>
    about(
      "Runs another flow, by firing its workflow trigger.",
      aloneOrInMap(
        "a flow's name",
        TEXT,
        { flow: "The flow's name, or NAMESPACE/FLOW for another namespace's." },
        {
          trigger: about("Which workflow trigger, if it has several.", TEXT),
          input: about("Values for that flow's inputs.", OBJECT),
          wait: about("With false, the task succeeds once the run has started. Default: true.", BOOLEAN),
        },
      ),
    ),
  compile(setting, { values, calls }) {
    const [named, chosen] = [setting.main("flow"), setting.get("trigger")];
    if (!isTemplated(named)) calls.add(named.text);
    const flow = values.parsed(named, readTarget, () => `${FLOW_NAME_RULE}, or NAMESPACE/FLOW`);
    const trigger = chosen && values.text(chosen);
    const input = values.object(setting.get("input"));
    const waits = setting.get("wait")?.value !== false;
    const request: Hook<Call> = (step, attempt) => {
      const { token } = attempt;
      const from = step.head.namespace;
      const { to = from, name } = flow(step, token);
      const call = { flow: name, trigger: trigger?.(step, token), input: input(step, token) };
      step.update(attempt, { input: call.input });
      const chain = alertedChain(step.head);
      if (to === from)
        return { dialect: "flow", ...call, extra: attempt.isSecret && waits ? { ...chain, secret: true } : chain };
      // The rest of a chain names the caller's flows.
      return {
        dialect: "flow",
        ...call,
        flow: `${to}/${name}`,
        across: { from, to },
        extra: chain && { fired: { chain: [ALERTED] } },
      };
    };
    return {
      kind: callKind(request, waits, { goOn: RESUME }),
      undoCalled: waits ? UNDO_CALLED : undefined,
      asksSame(step, attempt, earlier) {
        step.update(attempt, { input: input(step, attempt.token) });
        // An attempt does not keep which flow an expression chose.
        return ![named, chosen].some((field) => field && isTemplated(field)) && asksAlike(attempt, earlier);
      },
    };
  },
};

function readTarget(text: string): { to?: string; name: string } | undefined {
  const [, to, name = ""] = /^(?:([^/]*)\/)?(.*)$/s.exec(text) ?? [];
  return FLOW_NAME.test(name) && (to === undefined || NAMESPACE_NAME.test(to)) ? { to, name } : undefined;
}
