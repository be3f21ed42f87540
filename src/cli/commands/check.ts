import type { Limits } from "../../expressions/limits.ts";
import { checkAll, checkFlow } from "../../flow/dialect.ts";
import { readFlowFile } from "../../server/flow-files.ts";
import { EXIT } from "../exit.ts";
import { oneLine, print, printJson } from "../output.ts";

export async function check(files: string[], { limit, json }: { limit: Limits; json?: boolean }): Promise<number> {
  const checked = await checkAll(files, async (file) => checkFlow(await readFlowFile(file, limit), limit));
  if (json) printJson({ flows: checked.map(({ file, flow }) => ({ file, name: flow.name })), problems: [] });
  else for (const { file } of checked) print(`${oneLine(file)}: ok`);
  return EXIT.succeeded;
}
