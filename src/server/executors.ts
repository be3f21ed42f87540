import type { Limits } from "../expressions/limits.ts";
import { commandExecutor } from "../tasks/command.ts";
import { copyExecutors, type Pipes } from "../tasks/copy/executors.ts";
import type { Executor } from "../tasks/executor.ts";
import { httpExecutor } from "../tasks/http.ts";
import { mailExecutor } from "../tasks/mail.ts";
import type { MailSettings } from "../tasks/mail-send.ts";
import { scriptExecutor } from "../tasks/script.ts";
import { sqlExecutor } from "../tasks/sql/executor.ts";

/** The executors that a flow's verbs name. */
export function flowExecutors(
  workDir: string,
  limits: Limits,
  pipes: Pipes,
  mail: MailSettings = {},
): Record<string, Executor> {
  return {
    ...copyExecutors({ workDir, limits, pipes }),
    command: commandExecutor({ workDir, limits }),
    http: httpExecutor({ limits }),
    script: scriptExecutor({ limits }),
    sql: sqlExecutor({ workDir, limits }),
    mail: mailExecutor(mail),
  };
}
