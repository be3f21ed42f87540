import { resolve } from "node:path";
import type { Evaluate } from "../../engine/kind.ts";
import { executorKind } from "../../engine/kinds/queued.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import {
  ANYTHING,
  about,
  DURATION,
  either,
  listOf,
  mapOf,
  matching,
  oneOf,
  TEXT,
  TEXT_OR_EMPTY,
  wholeNumber,
} from "../../expressions/shapes.ts";
import { onAgent, USER_NAME } from "../../tasks/placement.ts";
import { itemsOf } from "../../triggers/kind.ts";
import { agentShape } from "../../triggers/selector.ts";
import type { Field } from "../read/field.ts";
import { readSelector } from "../values/agent-choice.ts";
import { checkPath, REFERENCES, readReferences } from "../values/file-settings.ts";
import { atGroup, onGroupsAgent } from "../values/group-agent.ts";
import { combine, eachItem, eachValue, fixedCode, isTemplated } from "../values/values.ts";
import type { Context, Verb } from "./verb.ts";

export const DEFAULT_GRACE_MS = 10_000;
const ENV_NAME = matching(/^[A-Za-z_]\w*$/, "made of letters, digits and _, with no digit first");

export const run: Verb = {
  takesSecrets: true,
  shape: () =>
    about(
      "Runs a command. Text goes to the shell and cannot hold ${{ }}. A list is one argument per item, with no shell.",
      either("a command, or a list of a program and its arguments", TEXT, listOf(TEXT_OR_EMPTY, 1)),
    ),
  beside: () => ({
    env: about("Environment variables for the command.", mapOf(ANYTHING, ENV_NAME)),
    stdin: about("What the command reads. A map or list is sent as JSON.", ANYTHING),
    cwd: about(
      "Where the command runs. Default: the flow file's folder, or the run's folder on an agent and with files.",
      TEXT,
    ),
    agent: about("Runs it on this agent, or on any one with these labels. Default: on the server.", agentShape()),
    user: about("Whom it runs as, on an agent that was started with --allow-user. Default: the agent's user.", TEXT),
    success_codes: about("The exit codes that mean success. Default: [0].", listOf(wholeNumber(0), 1)),
    grace: about("How long a canceled command has to stop before it is killed. Default: 10s.", DURATION),
    parse: about("How stdout becomes the task's output.", oneOf("text", "lines", "json", "csv")),
    input_files: about("By path, the references of files to lay out in the run's folder first.", REFERENCES),
    output_files: about(
      "Paths or patterns in the run's folder. The files are kept if the command succeeds.",
      either("a path or pattern, or a list of them", TEXT, listOf(TEXT, 1)),
    ),
  }),
  compile(setting, context, task) {
    const { values } = context;
    const [env, stdin, codes, parse] = ["env", "stdin", "success_codes", "parse"].map((key) => task.get(key));
    const graceMs = parseDurationMs(task.get("grace")?.value) ?? DEFAULT_GRACE_MS;
    const named = task.get("agent");
    const group = named ? undefined : context.agentGroup;
    const agent = named ? readSelector(named, values) : group && atGroup(group.selector);
    const written = task.get("user");
    const user = written && values.matching(written, USER_NAME, "a user's name");
    if (!agent) written?.report("value.invalid", 'Only an agent runs a command as another user. Add "agent".');
    if (written && !isTemplated(written)) group?.users.add(written.text);
    const [inputFiles, outputFiles] = [task.get("input_files"), task.get("output_files")];
    itemsOf(outputFiles).forEach(checkPath);
    // All runs share the flow's folder, and would overwrite each other's files there.
    const passesFiles = inputFiles ?? outputFiles;
    const input = combine({
      run: setting.form === "list" ? eachItem(setting, (item) => values.text(item)) : shellCommand(setting),
      env: env && eachValue(env, (field) => values.text(field)),
      stdin: stdin && values.text(stdin),
      cwd: workingFolder(task.get("cwd"), agent || passesFiles ? { ...context, folder: undefined } : context),
      flowFiles: context.flowFiles,
      release: agent ? undefined : context.release,
      inputFiles: inputFiles && readReferences(inputFiles, values),
      outputFiles: outputFiles && values.json(outputFiles),
      item: group ? atGroup(group.item) : passesFiles && values.itemPlace(),
      user,
      successCodes: codes && (() => codes.items.map(({ rounded }) => Number(rounded))),
      graceMs: () => graceMs,
      parse: parse && values.text(parse),
    });
    const kind = executorKind((step, token) => {
      const users = new Set([...(group?.users ?? []), ...(user ? [user(step, token)] : [])]);
      return onAgent("command", agent?.(step, token), { users: [...users], isForGroup: group !== undefined });
    }, input);
    return { kind: group ? onGroupsAgent(kind) : kind };
  },
};

function shellCommand(setting: Field): Evaluate<string> {
  if (setting.text.trim() === "") setting.report("value.invalid", "The command is empty.");
  return fixedCode(setting, "run.templated", (expression) => {
    const name = expression?.split(".").at(-1)?.toUpperCase() ?? "VALUE";
    const form = `env: { ${name}: "\${{ ${expression ?? "..."} }}" }`;
    return `A shell command cannot hold \${{ }}, since the shell would run the value. Add ${form} and write "$${name}" here.`;
  });
}

function workingFolder(cwd: Field | undefined, { values, folder }: Context): Evaluate<string> | undefined {
  const path = cwd && values.text(cwd);
  return folder === undefined ? path : (step, token) => resolve(folder, path?.(step, token) ?? "");
}
