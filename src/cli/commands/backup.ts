import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { Refusal } from "../../runtime/refusal.ts";
import { dataPaths } from "../../server/data-folder.ts";
import { backUpSqlite } from "../../store/backup.ts";
import { isDatabaseUrl } from "../../store/connect.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function backup(file: string, options: OptionsOf<"backup">): Promise<void> {
  const store = options.db ?? dataPaths(options.data).db;
  if (isDatabaseUrl(store))
    throw new Refusal("invalid", "Back up PostgreSQL with pg_dump, and MySQL with mysqldump --single-transaction.");
  if (!existsSync(store)) throw new Refusal("invalid", `There is no store at ${store}. Name its folder with --data.`);
  if (existsSync(file)) throw new Refusal("invalid", `${file} exists, and a backup never replaces a file.`);
  try {
    await backUpSqlite(
      store,
      resolve(file),
      async (name) => new (await import("../../server/s3/bucket.ts")).Bucket(name),
    );
  } catch (error) {
    throw new Refusal("unavailable", `Cannot copy ${store} to ${file}: ${(error as Error).message}`);
  }
  const { size: bytes } = statSync(file);
  printAnswer(options, { file, bytes }, () => `Copied ${store} to ${file} (${bytes} bytes).`);
}
