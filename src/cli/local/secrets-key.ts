import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { newKey } from "../../access/credentials.ts";
import { ensureKeyFile } from "../../access/key-file.ts";
import { dataPaths } from "../../server/data-folder.ts";
import { isDatabaseUrl } from "../../store/connect.ts";
import { readSecretsKey } from "../serve-access.ts";

/** A run that is kept in a file must open again, so its key is kept beside it, where a server would look. */
export function secretsKeyOfRun(db: string | undefined, given: string | undefined): string | undefined {
  if (db === undefined || db === ":memory:") return newKey();
  if (given !== undefined || isDatabaseUrl(db)) return readSecretsKey(given);
  const file = dataPaths(dirname(db)).secretsKey;
  const hasSecrets = Object.keys(process.env).some((name) => /^(BATON|CONDUCTOR)_SECRET_/.test(name));
  return hasSecrets || existsSync(file) ? ensureKeyFile(file) : undefined;
}
