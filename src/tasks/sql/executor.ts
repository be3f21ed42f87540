import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../executor.ts";
import { RunFolders } from "../run-folders.ts";
import type { SqlInput } from "./query.ts";

/** Each takes a connection, and PostgreSQL allows 100 by default. */
export const SQL_SLOTS = 32;

export function sqlExecutor({ workDir, limits }: { workDir: string; limits: Limits }): Executor {
  const folders = new RunFolders(workDir);
  return {
    slots: SQL_SLOTS,
    repeatable: false,
    async run(input, signal, context) {
      const { runQuery } = await import("./query.ts");
      return runQuery(input as SqlInput, { ...context, folders, limits, signal });
    },
  };
}
