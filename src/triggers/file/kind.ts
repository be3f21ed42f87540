import { basename, isAbsolute, resolve } from "node:path";
import { parseDurationMs } from "../../expressions/duration.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { about, aloneOrInMap, DURATION, either, listOf, TEXT } from "../../expressions/shapes.ts";
import { TEMPLATE_START } from "../../expressions/template.ts";
import { pause } from "../../runtime/clock.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { File, Files } from "../../tasks/files/search.ts";
import { hasMoreSpellings } from "../../tasks/files/spellings.ts";
import { HOST_USES } from "../../tasks/guard.ts";
import { describeSelector } from "../../tasks/placement.ts";
import { itemsOf, type Setting, type TriggerEvent, type TriggerKind } from "../kind.ts";
import { agentShape, fixedSelector } from "../selector.ts";
import { hasEnding, WAITS_FOR } from "./companions.ts";
import { SCAN_MS, Sightings } from "./sightings.ts";
import { MAX_COMPANIONS, passedOverVersion, unchangedSince, versionOf } from "./versions.ts";

const DEFAULT_STABLE_MS = 10_000;
/** As long as a path can be. */
const MAX_PATTERN_LENGTH = 4096;
const MAX_SPELLINGS = 1000;
const ENDING = /^(?!\.$)[^/*?{}\0]{1,64}$/;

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
          with: about(
            "Endings of companion files, such as [.trl]. It fires when all are there and stable.",
            either("an ending, or a list of them", TEXT, listOf(TEXT, 1)),
          ),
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
    const endings = readEndings(setting.get("with"));
    if (endings?.some((ending) => hasEnding(pattern, ending)))
      setting
        .get("with")
        ?.report("value.invalid", 'All that "path" matches would be a companion. Name the other files here.');
    const companions = endings && { with: endings };
    return { files: { pattern, folder: (named ? undefined : folder) ?? "/", stableMs, ...agent, ...companions } };
  },
  facts: ["file"],
  describe: ({ files: { folder, pattern, agent, with: endings } }) =>
    resolve(folder, pattern) +
    (endings ? ` with ${endings.join(", ")}` : "") +
    (agent === undefined ? "" : ` on ${describeSelector(agent)}`),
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

/** `trl` means `.trl`. */
function readEndings(setting: Setting | undefined): string[] | undefined {
  const items = itemsOf(setting);
  if (items.length > MAX_COMPANIONS) setting?.report("limit", `A file may have at most ${MAX_COMPANIONS} companions.`);
  for (const item of items)
    if (!ENDING.test(item.text)) item.report("value.invalid", "Write the ending of a name, such as .trl or _done.txt.");
  const endings = items.map(({ text }) => text.replace(/^(?=[\p{L}\p{N}])/u, "."));
  return setting && [...new Set(endings)];
}

export function eventOf(found: File): TriggerEvent {
  const { path, agent, passedOver, companions } = found;
  const subject = agent === undefined ? path : `${agent}:${path}`;
  // A link that leads nowhere for a while must not lose the mark that says it has fired.
  if (passedOver !== undefined)
    return {
      subject,
      mark: [`passed over ${subject}`, passedOverVersion(found, passedOver)],
      refusal: new Refusal("conflict", passedOver),
    };
  const file = { ...factsOf(found), ...(agent && { agent }), ...(companions && { with: companions.map(factsOf) }) };
  return {
    subject,
    mark: [subject, versionOf(found)],
    facts: { file },
    // Each file fires in one set only: an old trailer does not say that a new file is whole.
    after(fired) {
      const old = unchangedSince(fired, found);
      if (old.length === 0) return "fire";
      const names = old.map((member) => basename(member.path)).join(" and ");
      return companions ? eventOf({ ...found, passedOver: `${WAITS_FOR} a new ${names}` }) : "ignore";
    },
  };
}

function factsOf({ path, size, modifiedAt }: File): JsonObject {
  return { path, name: basename(path), size, modified: new Date(modifiedAt).toJSON() };
}
