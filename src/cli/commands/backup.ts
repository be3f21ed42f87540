import { backUp } from "../../server/backups.ts";
import { dataPaths } from "../../server/data-folder.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function backup(file: string, options: OptionsOf<"backup">): Promise<void> {
  const store = options.db ?? dataPaths(options.data).db;
  printAnswer(options, await backUp(file, options), ({ bytes }) => `Copied ${store} to ${file} (${bytes} bytes).`);
}
