import { Document } from "yaml";
import { TEMPLATE_START } from "../../expressions/template.ts";
import type { JobCommand } from "./command.ts";

/** The first line of every flow that came from a crontab. */
export const HEADER = "# Imported from a crontab";
export const CRON_SHELL = "/bin/sh";

export interface Job extends JobCommand {
  description: string;
  cron: string;
  zone: string;
  env: Map<string, string>;
  /** The one user who may run it. */
  user?: string;
  mailTo: string[];
}

export function flowText({ description, cron, zone, user, mailTo, ...job }: Job): string {
  const flow = {
    description: description || undefined,
    // Cron starts a job whether or not its last run has ended.
    triggers: { cron: { schedule: { cron, zone, overlap: "allow" } }, manual: { manual: {} } },
    tasks: { check_user: user && userCheck(user), job: commandTask(job) },
    alerts: mailTo.length > 0 ? { mailto: { mail: mailTo, on: "failed" } } : undefined,
  };
  return `${HEADER}\n${new Document(flow).toString({ lineWidth: 0 })}`;
}

function commandTask({ command, stdin, env }: Pick<Job, "command" | "stdin" | "env">): object {
  const shell = env.get("SHELL") ?? CRON_SHELL;
  const isPlain = shell === CRON_SHELL && !command.includes(TEMPLATE_START);
  return {
    run: isPlain ? command : [shell, "-c", command].map(literal),
    stdin: stdin && literal(stdin),
    cwd: literal(env.get("HOME") ?? ""),
    env: new Map([...env].map(([name, value]) => [name, literal(value)])),
  };
}

/** Baton does not switch users, and a job that was meant for one must not run with another's rights. */
function userCheck(user: string): object {
  return { run: `[ "$(id -un)" = ${user} ] || { echo "This job is for the user ${user}" >&2; exit 1; }` };
}

function literal(text: string): string {
  return text.replaceAll(TEMPLATE_START, () => `${TEMPLATE_START} '${TEMPLATE_START}' }}`);
}
