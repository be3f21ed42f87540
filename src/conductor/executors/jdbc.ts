import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../../tasks/executor.ts";
import { SQL_SLOTS } from "../../tasks/sql/executor.ts";
import { asMap } from "../rows/rows.ts";

export function jdbcExecutor(limits: Limits): Executor {
  return {
    slots: SQL_SLOTS,
    repeatable: false,
    async run(input, signal, context) {
      const { runStatement } = await import("../jdbc/statement.ts");
      return runStatement(asMap(input), { ...context, limits, signal });
    },
  };
}
