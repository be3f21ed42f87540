import type { Carried } from "../../catalog/dialect.ts";
import type { Matching } from "../../engine/migration/matching.ts";
import { Misfit } from "../../engine/migration.ts";
import { tasksInside } from "../../engine/outline.ts";
import type { Json } from "../../expressions/json.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Flow } from "../compile/load.ts";
import { textOf } from "../compile/outline.ts";
import type { FlowGraph } from "../model.ts";
import { type SettingSource, settingsFor } from "../values/settings.ts";
import { keyAliasesAfter } from "./key-aliases.ts";

/** What a run takes from the flow that it moves to: the inputs, settings and variables that it does not have yet. */
export function carriedTo(flow: Flow, source: SettingSource, live: RunSnapshot, matching: Matching): Carried {
  const { head, lastSeq } = live.run;
  if (lastSeq === 0 && !flow.triggers[head.trigger])
    throw new Misfit(`The run has yet to begin, and its trigger "${head.trigger}" is gone`);
  const added = Object.entries(flow.inputs).flatMap(([name, input]): [string, Json | undefined][] =>
    Object.hasOwn(head.input, name) ? [] : [[name, flow.triggers[head.trigger]?.input?.[name] ?? input.default]],
  );
  const known = added.filter((pair): pair is [string, Json] => pair[1] !== undefined);
  const unset = flow.settings?.filter((name) => !Object.hasOwn(head.settings ?? {}, name));
  const settings = settingsFor(flow.name, unset, source);
  const keyAliases = keyAliasesAfter(live.run, matching);
  return {
    head: {
      ...(known.length > 0 && { input: { ...head.input, ...Object.fromEntries(known) } }),
      ...(settings && { settings: { ...head.settings, ...settings } }),
      ...((keyAliases || head.extra.keyAliases) && { extra: { ...head.extra, keyAliases: keyAliases ?? {} } }),
    },
    vars: varsToWorkOut(live, flow.graph, matching),
    lacked: added.flatMap(([name, value]) => (value === undefined ? `$inputs.${name}` : [])),
  };
}

/** Those that are new, and those with a new first value that nothing could have changed in this run. */
function varsToWorkOut({ run, graph }: RunSnapshot, next: FlowGraph, { before }: Matching): string[] {
  const { firstVars, firstLinks } = graph as FlowGraph;
  const byTriggers = [...firstLinks.values()]
    .flat()
    .flatMap(({ field }) => [...(field?.get("set")?.entries.keys() ?? [])]);
  const changeable = new Set([
    ...tasksInside(before).flatMap(({ sets }) => sets),
    ...byTriggers.map((name) => `$vars.${name}`),
  ]);
  return (next.firstVars?.pairs() ?? []).flatMap(([name, field]) => {
    const old = firstVars?.get(name);
    const isFixed = old && !changeable.has(`$vars.${name}`) && textOf(old) !== textOf(field);
    return isFixed || !Object.hasOwn(run.head.vars, name) ? name : [];
  });
}
