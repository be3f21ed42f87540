import { parseJson } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { checkAll, type DeclaredFlow, type FlowSource } from "../compile/checked.ts";
import { type Declarations, declarationsText } from "../compile/load.ts";

/** A graph takes a hundred times the room of its text, so later flows are compiled again when they first run. */
const GRAPHS_KEPT = 20;
/** Together they may have this many times the triggers that one flow may. */
const TRIGGER_FACTOR = 5;

/** Checks flows that one transaction is to save, and refuses more than that can do without holding up the others. */
export function checkTogether(
  sources: FlowSource[],
  limits: Limits,
  check: (source: FlowSource) => Promise<DeclaredFlow>,
): Promise<DeclaredFlow[]> {
  const tooMuch = (problem: string): Refusal => new Refusal("invalid", `${problem}. Apply fewer flows at once.`);
  const mostTriggers = TRIGGER_FACTOR * limits.triggers;
  const tooMany = tooMuch(
    `The number of triggers and alerts in these flows is over ${TRIGGER_FACTOR} times the limit triggers=${limits.triggers}`,
  );
  // Each flow has a trigger.
  if (sources.length > mostTriggers) throw tooMany;
  let [count, triggers, bytes] = [0, 0, 0];
  let excess: Refusal | undefined;
  return checkAll(sources, async (source) => {
    if (excess) throw excess;
    const checked = await check(source);
    if (sources.length === 1) return checked;
    const { flow } = checked;
    const text = declarationsText(flow);
    for (const timed of [...Object.values(flow.triggers), ...Object.values(flow.alerts).map(({ missing }) => missing)])
      triggers += timed?.schedule?.lines.length ?? 1;
    bytes += text.length;
    if (triggers > mostTriggers) excess = tooMany;
    else if (bytes > limits.payloadBytes)
      excess = tooMuch(overLimit("What these flows declare", "payloadBytes", limits));
    if (excess) throw excess;
    return ++count <= GRAPHS_KEPT ? checked : { ...checked, flow: parseJson(text) as unknown as Declarations };
  });
}
