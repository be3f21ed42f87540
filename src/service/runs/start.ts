import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { demand, demandReach, type Principal } from "../../access/principal.ts";
import type { Dialect } from "../../catalog/dialect.ts";
import type { Launch, RunHead } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { passedAtStart } from "../passed-by-caller.ts";
import { ChangedLargeRun, isForReader } from "../read-budget.ts";
import { JSON_OBJECT, TEXTS } from "../shapes.ts";
import { RUN, type RunJson, runJson } from "./run-json.ts";

export const START = z.strictObject({
  flow: z.string(),
  trigger: z.string().optional(),
  input: JSON_OBJECT.optional(),
  textInput: TEXTS.optional(),
  ifVersion: z.int().optional().describe("Gives 409 unless this is the latest version"),
  confirmed: z.boolean().optional(),
  once: z
    .string()
    .min(1)
    .max(1000)
    .optional()
    .describe("A second start of the flow with this key gives the first run, or 409 if its inputs differ"),
});

export const startRun = operation(
  { needs: "operate", summary: "Starts a run", request: START, answer: RUN },
  async (parts, caller, request) => {
    const { flow, once, ifVersion, input, textInput } = request;
    demandReach(caller, "flows", flow);
    await parts.catalog.refresh();
    const dialect = dialectOf(parts, flow);
    const demandVersion = (version = ifVersion): void =>
      demandUnchanged(ifVersion, version, `The latest version of "${flow}" is now ${version}.`);
    // Inputs that the latest version would refuse may have been right for the one that the caller saw.
    demandVersion(dialect.repository?.versions(flow).at(-1)?.version);
    const launch = await dialect.launchByName({ ...request, asker: caller });
    demandVersion(launch.flowVersion);
    const given = once ? Object.keys({ ...input, ...textInput }) : [];
    const keyed = once && { extra: { ...launch.extra, given }, once: { key: once, again: "reuse" as const } };
    const passed = passedAtStart(caller, request, launch);
    return launchAndShowRun(parts, caller, { ...launch, ...keyed, passed }, (started) => {
      if (once) demandSameStart(started, launch, once, given);
    });
  },
);

/** As `launchRun`, for an operation that answers with the whole run. `check` may refuse the run that has its key. */
export async function launchAndShowRun(
  parts: Needs,
  caller: Principal,
  launch: Launch,
  check?: (started: RunHead) => void,
): Promise<RunJson> {
  const shown = await launchRun(parts, caller, launch, (started) => {
    check?.(started.run.head);
    // A new run is little more than its request, but the one that has the key may have grown.
    return started.loaded.version > 1 && isForReader(parts, started) ? started.run.head.id : runJson(started);
  });
  if (typeof shown === "string") throw new ChangedLargeRun(shown);
  return shown;
}

/** Starts what a dialect has prepared. Resolves with a view of the new run, or of the one that has its key. */
export function launchRun<T>(
  { runs }: Pick<Needs, "runs">,
  caller: Principal,
  launch: Launch,
  view: (live: RunSnapshot) => T,
): Promise<T> {
  demand(caller, "operate");
  demandReach(caller, "flows", launch.flow);
  return runs.start(launch, caller.name, view, undefined, caller.via);
}

/** Flows go before another dialect's definition of the same name, and say what is wrong with a name that none has. */
export function dialectOf({ definitions }: Needs, name: string): Dialect {
  const has = ({ repository }: Dialect): boolean => Boolean(repository?.versions(name).length);
  return definitions.allDialects().find(has) ?? definitions.dialect("flow");
}

/** Only the inputs that either caller has `given` are compared, since a default may have another value by now. */
function demandSameStart({ id, trigger, input, extra }: RunHead, launch: Launch, key: string, given: string[]): void {
  const names = [...given, ...((extra.given as string[] | undefined) ?? [])];
  const other = names.find((name) => !isDeepStrictEqual(member(input, name), member(launch.input, name)));
  if (other === undefined && trigger === launch.trigger) return;
  const difference = other === undefined ? `the trigger "${trigger}"` : `another value for the input "${other}"`;
  throw new Refusal("conflict", `The run ${id} already has the key "${key}", and was started with ${difference}.`);
}
