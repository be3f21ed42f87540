import { mermaid } from "../../client/mermaid.ts";
import { checkFlow } from "../../flow/compile/checked.ts";
import { flowDiagram } from "../../flow/diagram.ts";
import { isConductorFile } from "../../flow/files/conductor-file.ts";
import { readFlowFile } from "../../flow/files/flow-files.ts";
import { loadConductor } from "../dialects.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function graph(file: string, { limit, json }: OptionsOf<"graph">): Promise<void> {
  const source = await readFlowFile(file, limit);
  const diagram = isConductorFile(source)
    ? await (await loadConductor("files")).drawDefinition(source, limit)
    : flowDiagram(checkFlow(source, limit).flow);
  printAnswer({ json }, diagram, mermaid);
}
