import { flowFilesAt } from "../../flow/files/flow-paths.ts";
import { declareTypes } from "../../flow/types/declare.ts";
import { printAnswer, printNote } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function types(paths: string[], { recursive, limit: limits, json }: OptionsOf<"types">): Promise<void> {
  const files = await flowFilesAt(paths, { recursive, limits, note: printNote });
  const text = await declareTypes(files, limits, printNote);
  printAnswer({ json }, { text }, () => text.trimEnd());
}
