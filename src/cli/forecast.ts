import type { Deployed } from "../flow/operations/deploy.ts";
import type { Forecast } from "../flow/replay/forecast.ts";
import { describeLeaving } from "./applied.ts";
import { oneLine } from "./output.ts";

const GROUPS_SHOWN = 20;
const RUNS_SHOWN = 3;
const NOT_PLAYED = "No runs were played, since that is not done for Conductor's definitions.";

export function describeForecast({ summary, groups }: Forecast): string {
  const lines = groups.slice(0, GROUPS_SHOWN).flatMap(({ text, runs }) => {
    const more = runs.length > RUNS_SHOWN ? ` and ${runs.length - RUNS_SHOWN} more` : "";
    return [
      `  ${runs.length} ${runs.length === 1 ? "run" : "runs"}: ${text}`,
      `    ${runs.slice(0, RUNS_SHOWN).join(", ")}${more}`,
    ];
  });
  if (groups.length > GROUPS_SHOWN) lines.push(`  --json lists ${groups.length - GROUPS_SHOWN} more differences.`);
  return [summary, ...lines].map(oneLine).join("\n");
}

export function describeDryRun({ flows = [], definitions = [], deleted }: Omit<Deployed, "saved">): string {
  const ofFlows = flows.map((flow) => {
    const { name, version, changed, diff, notes, played } = flow;
    const fate = !changed
      ? `unchanged, version ${version}`
      : version > 0
        ? `would replace version ${version}`
        : "would be added";
    const runs = changed && (version > 0 || played > 0) && describeForecast(flow);
    return [`${name}: ${fate}`, diff, runs, ...notes.map(oneLine)].filter(Boolean).join("\n");
  });
  const others = definitions.map(({ kind, name, diff }) =>
    diff ? `${oneLine(name)}: would be saved as a ${kind}\n${diff}\n${NOT_PLAYED}` : `${oneLine(name)}: unchanged`,
  );
  const gone = deleted.map((each) => `Would delete ${oneLine(describeLeaving(each))}.`);
  const spaced = [...ofFlows, ...others, ...gone].map((part) => (part.includes("\n") ? `${part}\n` : part));
  return [...spaced, "Nothing was saved."].join("\n");
}
