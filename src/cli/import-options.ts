import type { Limits } from "../expressions/limits.ts";
import type { ClientOptions } from "./client.ts";

export interface ServerImportOptions extends ClientOptions {
  dryRun?: boolean;
  overwrite?: boolean;
  allow?: string[];
  verify?: boolean;
  count?: number;
  workflow?: string[];
  id?: string[];
  limit: Limits;
}
