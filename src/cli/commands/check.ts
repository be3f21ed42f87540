import type { Limits } from "../../expressions/limits.ts";
import { checkFlow, InvalidFlow } from "../../flow/dialect.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { readFlowFile } from "../../server/flow-files.ts";
import { isConductorFile } from "../conductor-file.ts";
import { EXIT } from "../exit.ts";
import { oneLine, print, printJson } from "../output.ts";

export async function check(files: string[], { limit, json }: { limit: Limits; json?: boolean }): Promise<number> {
  const flows: { file: string; name: string }[] = [];
  const refusals: Refusal[] = [];
  for (const file of files) {
    try {
      for (const name of await namesIn(file, limit)) flows.push({ file, name });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusals.push(error);
    }
  }
  if (refusals.length > 0) throw InvalidFlow.of(refusals);
  if (json) printJson({ flows, problems: [] });
  else for (const file of files) print(`${oneLine(file)}: ok`);
  return EXIT.succeeded;
}

async function namesIn(file: string, limits: Limits): Promise<string[]> {
  const source = await readFlowFile(file, limits);
  if (!isConductorFile(source)) return [checkFlow(source, limits).flow.name];
  return (await import("../conductor.ts")).checkDefinitions(source, limits);
}
