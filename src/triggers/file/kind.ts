import { basename, isAbsolute, resolve } from "node:path";
import { parseDurationMs } from "../../expressions/duration.ts";
import { about, aloneOrInMap, DURATION, TEXT } from "../../expressions/shapes.ts";
import { TEMPLATE_START } from "../../expressions/template.ts";
import { pause } from "../../runtime/clock.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { File, Files } from "../../tasks/files/search.ts";
import { hasMoreSpellings } from "../../tasks/files/spellings.ts";
import { HOST_USES } from "../../tasks/guard.ts";
import { describeSelector } from "../../tasks/placement.ts";
import type { TriggerEvent, TriggerKind } from "../kind.ts";
import { agentShape, fixedSelector } from "../selector.ts";
import { SCAN_MS, Sightings, versionOf } from "./sightings.ts";

const DEFAULT_STABLE_MS = 10_000;
/** As long as a path can be. */
const MAX_PATTERN_LENGTH = 4096;
const MAX_SPELLINGS = 1000;

export const file: TriggerKind<{ files: Files }> = {
  shape: () =>
    about(
      "Fires once for each version of a matching file.",
      aloneOrInMap(
        "a pattern",
        TEXT,
        { path: "A pattern such as /srv/inbox/*.csv." },
        {
          stable: about("For how long the file must not have changed. Default: 10s.", DURATION),
          agent: about("Whose files: an agent's name, or the labels of several. Default: the server's.", agentShape()),
        },
      ),
    ),
  read(setting, { folder }) {
    const [path, named] = [setting.main("path"), setting.get("agent")];
    const pattern = path.text;
    if (pattern.includes(TEMPLATE_START) || pattern === "")
      path.report("value.invalid", "Write a pattern, such as /srv/inbox/*.csv.");
    else if (pattern.length > MAX_PATTERN_LENGTH)
      path.report("limit", `A pattern may have at most ${MAX_PATTERN_LENGTH} characters.`);
    else if (hasMoreSpellings(pattern, MAX_SPELLINGS))
      path.report("limit", `The braces may stand for at most ${MAX_SPELLINGS} paths.`);
    else if (named && !isAbsolute(pattern)) path.report("value.invalid", "On an agent, this path must begin with /.");
    else if (folder === undefined && !isAbsolute(pattern))
      path.report("value.invalid", "A flow that is sent to a server has no folder, so this path must begin with /.");
    const stableMs = parseDurationMs(setting.get("stable")?.text) ?? DEFAULT_STABLE_MS;
    const agent = named && { agent: fixedSelector(named) };
    return { files: { pattern, folder: (named ? undefined : folder) ?? "/", stableMs, ...agent } };
  },
  facts: ["file"],
  describe: ({ files: { folder, pattern, agent } }) =>
    resolve(folder, pattern) + (agent === undefined ? "" : ` on ${describeSelector(agent)}`),
  label: ({ files }) => files.pattern,
  identity: ({ files }) => [files.pattern, files.agent],
  replace: ({ files: old }, { files }) => ({
    files: { ...files, takesAnyCase: old?.pattern !== files.pattern || old.takesAnyCase },
  }),
  source: {
    // It looks instead of listening, which also works on network drives and after an outage.
    async watch({ files }, _from, fire, signal, { clock, showProblem, guard }) {
      const sightings = new Sightings(clock);
      // An agent looks for itself, and offers what it finds.
      while (files.agent === undefined && !signal.aborted) {
        const refusal = (await guard())?.refusal(HOST_USES.watch);
        if (!refusal) await sightings.scan(files, (found) => fire(eventOf(found)).then(() => true), true);
        showProblem(refusal ?? (sightings.missing && `There is no folder ${sightings.missing}`));
        await pause(clock, SCAN_MS, signal);
      }
    },
  },
};

export function eventOf(found: File): TriggerEvent {
  const { path, size, modifiedAt, agent, passedOver } = found;
  const subject = agent === undefined ? path : `${agent}:${path}`;
  // A link that leads nowhere for a while must not lose the mark that says it has fired.
  if (passedOver !== undefined)
    return {
      subject,
      mark: [`passed over ${subject}`, versionOf(found)],
      refusal: new Refusal("conflict", passedOver),
    };
  const file = { path, name: basename(path), size, modified: new Date(modifiedAt).toJSON(), ...(agent && { agent }) };
  return { subject, mark: [subject, versionOf(found)], facts: { file } };
}
