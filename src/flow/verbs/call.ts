import { FLOW_NAME, FLOW_NAME_RULE } from "../../catalog/flow-name.ts";
import type { Call } from "../../engine/events.ts";
import type { Hook } from "../../engine/kind.ts";
import { callKind } from "../../engine/kinds/call.ts";
import { about, aloneOrInMap, BOOLEAN, OBJECT, TEXT } from "../../expressions/shapes.ts";
import { RESUME } from "../commands.ts";
import { alertedChain } from "../values/fired.ts";
import { isTemplated } from "../values/values.ts";
import type { Verb } from "./verb.ts";

export const call: Verb = {
  shape: () =>
    about(
      "Runs another flow, by firing its workflow trigger.",
      aloneOrInMap(
        "a flow's name",
        TEXT,
        { flow: "The flow's name." },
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
    const flow = values.matching(named, FLOW_NAME, FLOW_NAME_RULE);
    const trigger = chosen && values.text(chosen);
    const input = values.object(setting.get("input"));
    const waits = setting.get("wait")?.value !== false;
    const request: Hook<Call> = (step, attempt) => {
      const { token } = attempt;
      const call = { flow: flow(step, token), trigger: trigger?.(step, token), input: input(step, token) };
      step.update(attempt, { input: call.input });
      const chain = alertedChain(step.head);
      return { dialect: "flow", ...call, extra: attempt.isSecret && waits ? { ...chain, secret: true } : chain };
    };
    return { kind: callKind(request, waits, { goOn: RESUME }) };
  },
};
