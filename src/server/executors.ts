import type { Limits } from "../expressions/limits.ts";
import { ALERT_LINES, forAlerts } from "../tasks/alert.ts";
import { publishExecutor } from "../tasks/brokers/executor.ts";
import { commandExecutor } from "../tasks/command/command.ts";
import { copyExecutors } from "../tasks/copy/executors.ts";
import type { Pipes } from "../tasks/copy/half.ts";
import type { Executor } from "../tasks/executor.ts";
import { httpExecutor } from "../tasks/http/http.ts";
import { llmExecutor } from "../tasks/llm/executor.ts";
import { mailExecutor } from "../tasks/mail/mail.ts";
import type { MailSettings } from "../tasks/mail/send.ts";
import { mcpExecutor } from "../tasks/mcp/executor.ts";
import { scriptExecutor } from "../tasks/script/script.ts";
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
    llm: llmExecutor({ limits }),
    mcp: mcpExecutor({ limits }),
    script: scriptExecutor({ limits }),
    sql: sqlExecutor({ workDir, limits }),
    mail: mailExecutor(mail),
    publish: publishExecutor(),
    "alert http": forAlerts(httpExecutor({ limits }), ALERT_LINES.http),
    "alert mail": forAlerts(mailExecutor(mail), ALERT_LINES.mail),
  };
}
