import { hasEnded, type Launch, type Once, type RunStatus } from "../engine/run.ts";
import { Refusal } from "./refusal.ts";

/** Another run has the key that a start asks for. */
export class KeyTaken extends Refusal {
  constructor(
    readonly run: string,
    { flow, once }: Launch,
  ) {
    super("conflict", `The run ${run} of ${flow} already has the key "${once?.key}"`);
  }
}

/** Whether the run that has a key keeps another from starting with it. */
export function standsInTheWay(status: RunStatus, once: Once | undefined): boolean {
  if (once?.again === "refuse-while-going") return !hasEnded(status);
  return once?.again !== "refuse-unless-failed" || !hasEnded(status) || status === "succeeded";
}

/** Where a start's key is kept. Release 0.1.0 kept it under the second name for a workflow's run that needed a key. */
export function limitsOf({ dialect, flow, once }: Pick<Launch, "dialect" | "flow" | "once">): string[] {
  const marks = dialect === "flow" ? [true] : [false, true];
  return once ? marks.map((mark) => JSON.stringify(["once", dialect, mark, flow, once.key])) : [];
}
