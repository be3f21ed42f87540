import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, chown, rm, stat, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { isAbsolute, join, resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import type { Outcome } from "../../engine/run.ts";
import { asNumber, type Json, type JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Executor, ExecutorContext } from "../executor.ts";
import type { FileSettings } from "../files/command-files.ts";
import { HOST_USES } from "../guard.ts";
import { inputText } from "../input-text.ts";
import { paced } from "../paced.ts";
import { publicVariables } from "../private-variables.ts";
import { inRelease, type Release } from "../release.ts";
import { onceThereIsRoom } from "../room.ts";
import { itemFolder, RunFolders } from "../run-folders.ts";
import { type Account, accountFor, otherUser, type Users, variablesOf } from "../users/accounts.ts";
import { withFolder } from "../users/lending.ts";
import { userFiles } from "../users/user-files.ts";
import type { UserOrder } from "../users/user-process.ts";
import { lineEndHint } from "./line-end-hint.ts";
import { CommandOutput, type Parse } from "./output.ts";
import {
  endGroup,
  type GroupIdentity,
  identifyGroup,
  identifySelf,
  isAnotherLiveProcess,
  isSameGroup,
  type ProcessIdentity,
} from "./process-group.ts";
import { processTable } from "./process-table.ts";
import { makeScratchFolder } from "./scratch.ts";
import { forward, LastLine } from "./streams.ts";

type CommandInput = FileSettings & {
  /** Set within an `each`, if it passes files or its group has an agent. Items run side by side, so each has a folder. */
  item?: string | null;
  /** The hash of the list of its flow's files. */
  flowFiles?: string;
  run: string | Json[];
  env?: JsonObject;
  stdin?: Json;
  cwd?: string;
  user?: string;
  release?: Release;
  successCodes?: number[];
  graceMs: number;
  parse?: Parse;
};

type Handle = { group: GroupIdentity; owner: ProcessIdentity; graceMs: number; scratchDir: string };
type Exit = { code: number | null; signal: NodeJS.Signals | null };

// Holds the command back until its pid is on disk. If the server dies first, the pipe closes and nothing has run.
const GATE = 'read -r BATON_GATE <&3 && exec "$@" 3<&-';
const GATE_NAME = "baton-gate";
/** Begins what user-process.ts says when it cannot start the command. */
const USER_FAULT = "baton-user: ";

type Host = { workDir: string; limits: Limits; users?: Users };

/** Where and as whom a command runs. */
interface Place {
  /** Its run's folder, or its item's. */
  home: string;
  scratchDir: string;
  account: Account | undefined;
}

export function commandExecutor({ workDir, limits, users }: Host): Executor {
  const folders = new RunFolders(workDir);
  return {
    slots: limits.commandSlots,
    startsAtOnce: 16,
    repeatable: false,
    folders,
    async run(input, signal, context) {
      (await context.guard?.())?.refuse(HOST_USES.command);
      const command = input as CommandInput;
      const account = command.user === undefined ? undefined : await accountFor(command.user, users?.allowed);
      const other = otherUser(account);
      // Another user may not be able to reach the agent's temporary folder.
      const scratchDir = await onceThereIsRoom(() => makeScratchFolder(other && workDir), signal);
      const output = new CommandOutput(join(scratchDir, "output.json"), command.parse, limits, context.reserve);
      try {
        const runFolder = resolve(folders.pathOf(context.runId));
        const { cwd = ".", item, flowFiles } = command;
        const home = join(runFolder, itemFolder(item));
        const runIn = (given: CommandInput): Promise<Outcome> =>
          runCommand(given, { home, scratchDir, account }, output, signal, context);
        const passesFiles = command.inputFiles !== undefined || command.outputFiles !== undefined;
        if (!passesFiles && !flowFiles && isAbsolute(cwd)) return await runIn(command);
        await onceThereIsRoom(() => folders.make(context.runId), signal);
        const runWith = (folder: string): Promise<Outcome> =>
          runIn({ ...command, env: { ...command.env, BATON_FILES_DIR: folder } });
        const asUser = other && userFiles(other, signal);
        const runInFolder = async (): Promise<Outcome> => {
          if (users?.lendsFolders && !other) {
            const { demandNoUsersLink } = await import("../files/input-files.ts");
            await demandNoUsersLink(runFolder, resolve(home, cwd));
          }
          if (flowFiles) {
            const { layOutFlowFiles } = await import("../files/flow-files.ts");
            await layOutFlowFiles(flowFiles, resolve(workDir), home, context.files, signal, { asUser });
          } else if (item && !passesFiles) {
            const { makeFolderInside } = await import("../files/input-files.ts");
            await makeFolderInside(runFolder, home, asUser);
          }
          if (!passesFiles) return flowFiles ? runWith(home) : runIn(command);
          const { withFiles } = await import("../files/command-files.ts");
          return withFiles(command, { runFolder, home, asUser }, signal, context, runWith);
        };
        const takesTurns = users?.lendsFolders && (other || passesFiles || flowFiles || item || cwd !== ".");
        return await (takesTurns ? withFolder(runFolder, other, signal, context, runInFolder) : runInFolder());
      } catch (error) {
        const isStopped = error === signal.reason || (signal.aborted && (error as Error).name === "AbortError");
        return isStopped ? { status: "canceled" } : { status: "failed", error: (error as Error).message };
      } finally {
        await output.close();
        await rm(scratchDir, { recursive: true, force: true });
      }
    },
    async recover(handle) {
      const { group, owner, graceMs, scratchDir } = handle as Handle;
      // This store may be a copy of a live server's. A frozen peer stops its own commands when it wakes.
      if (await isAnotherLiveProcess(owner)) return;
      if (await isSameGroup(group)) await endGroup(group.pid, graceMs);
      await rm(scratchDir, { recursive: true, force: true });
    },
  };
}

async function runCommand(
  input: CommandInput,
  { home, scratchDir, account }: Place,
  output: CommandOutput,
  signal: AbortSignal,
  context: ExecutorContext,
): Promise<Outcome> {
  const outputFile = output.file;
  const args = argumentsOf(input);
  const env = environmentOf(input, account, outputFile, context);
  const cwd = await folderOf(input, home);
  await onceThereIsRoom(() => writeFile(outputFile, "", { mode: 0o600 }), signal);
  const other = otherUser(account);
  if (other) {
    // The folder stays the agent's, so that the user cannot put a link in the file's place.
    await chown(outputFile, other.uid, other.gid);
    await chmod(scratchDir, 0o711);
  }
  const launch = other ? launchAs(other, args, cwd, env) : launchDirectly(args, cwd, env);
  const child = await paced(() => {
    signal.throwIfAborted();
    return startGate(launch, input.stdin);
  });
  const pid = child.pid as number;
  const exited = new Promise<Exit>((done) => child.once("exit", (code, signal) => done({ code, signal })));

  const lastError = new LastLine();
  const drains = [
    forward(child.stdout as Readable, "stdout", context, (_text, bytes) => bytes && output.addStdout(bytes)),
    forward(child.stderr as Readable, "stderr", context, (text) => lastError.add(text)),
  ];
  const gate = child.stdio[3] as Writable;
  let stopping: Promise<void> | undefined;
  let isCutShort = true;
  const stop = (): void => {
    // A command that has exited keeps its result, also if this process has not heard of that yet.
    stopping = processTable.find(pid).then((leader) => {
      isCutShort ||= leader?.isLive === true;
      return endGroup(pid, input.graceMs, context.force);
    });
    // It is awaited below, and must not count as unhandled until then.
    stopping.catch(() => {});
  };
  signal.addEventListener("abort", stop);
  try {
    const group = await identifyGroup(pid, `BATON_OUTPUT=${outputFile}`);
    await context.keep({ group, owner: await identifySelf(), graceMs: input.graceMs, scratchDir } satisfies Handle);
    isCutShort = signal.aborted;
    if (!isCutShort) gate.write(launch.go);
  } finally {
    gate.end();
    await exited;
    await stopping;
    await Promise.all(drains.map((drain) => drain())).finally(() => signal.removeEventListener("abort", stop));
    gate.destroy();
  }
  await stopping;
  if (isCutShort) return { status: "canceled" };
  const result = await output.read();
  const exit = await exited;
  const problem = exitProblem(exit, input, args, String(lastError));
  const error =
    problem && exit.code === 127 ? problem + (await lineEndHint(input.run, cwd)) : (problem ?? result.error);
  return error ? { ...result, status: "failed", error } : { ...result, status: "succeeded" };
}

function argumentsOf({ run }: CommandInput): string[] {
  const args = Array.isArray(run) ? run.map(inputText) : ["/bin/sh", "-c", run];
  if (!args[0]) throw new Error("The command names no program");
  if (args.some((arg) => arg.includes("\0"))) throw new Error("A command's arguments cannot hold a NUL character");
  return args;
}

function environmentOf(
  input: CommandInput,
  account: Account | undefined,
  outputFile: string,
  context: ExecutorContext,
): NodeJS.ProcessEnv {
  const inherited = account ? variablesOf(account, publicVariables()) : publicVariables();
  const given = Object.entries(input.env ?? {}).map(([name, value]) => {
    const text = inputText(value);
    // Some shells would silently drop any other name.
    if (!/^[A-Za-z_]\w*$/.test(name)) throw new Error(`The variable name "${name}" must be letters, digits and _`);
    if (text.includes("\0")) throw new Error(`The variable ${name} cannot hold a NUL character`);
    return [name, text];
  });
  return {
    ...Object.fromEntries([...inherited, ...given]),
    BATON_OUTPUT: outputFile,
    BATON_RUN_ID: context.runId,
    BATON_ATTEMPT_ID: context.attemptId,
  };
}

async function folderOf({ cwd = ".", release }: CommandInput, home: string): Promise<string> {
  const folder = await inRelease(resolve(home, cwd), release);
  if (!(await stat(folder).catch(() => undefined))?.isDirectory()) throw new Error(`There is no folder ${folder}`);
  return folder;
}

/** A process that waits at the gate, and what to send it there. */
type Launch = { program: string; args: string[]; cwd: string; env: NodeJS.ProcessEnv; go: string };

function launchDirectly(args: string[], cwd: string, env: NodeJS.ProcessEnv): Launch {
  return { program: "/bin/sh", args: ["-c", GATE, GATE_NAME, ...args], cwd, env, go: "\n" };
}

function launchAs(account: Account, args: string[], cwd: string, env: NodeJS.ProcessEnv): Launch {
  const order: UserOrder = { account, shellArgs: ["-c", 'exec "$@"', GATE_NAME, ...args], cwd, env };
  const script = createRequire(import.meta.url).resolve("#user-process");
  return { program: process.execPath, args: [script], cwd: "/", env: {}, go: JSON.stringify(order) };
}

async function startGate({ program, args, cwd, env }: Launch, stdin: Json | undefined): Promise<ChildProcess> {
  try {
    const child = spawn(program, args, {
      cwd,
      env,
      detached: true,
      stdio: [stdin === undefined ? "ignore" : "pipe", "pipe", "pipe", "pipe"],
    });
    await once(child, "spawn");
    // A command may exit without reading what it is sent.
    for (const pipe of [child.stdin, child.stdio[3]]) pipe?.on("error", () => {});
    if (stdin !== undefined) child.stdin?.end(inputText(stdin));
    return child;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = code === "E2BIG" ? "its arguments or variables are too long; pass large data as stdin" : message;
    throw new Error(`The command could not start: ${reason}`);
  }
}

function exitProblem(exit: Exit, input: CommandInput, args: string[], lastError: string): string | undefined {
  if (input.user !== undefined && lastError.startsWith(USER_FAULT))
    return `The command could not start as ${input.user}: ${lastError.slice(USER_FAULT.length)}`;
  if (lastError.startsWith(`${GATE_NAME}: `)) {
    return `The program "${args[0]}" ${exit.code === 127 ? "was not found" : "cannot be run"}`;
  }
  if ((input.successCodes ?? [0]).some((code) => asNumber(code) === exit.code)) return undefined;
  const ending = exit.signal ? `was ended by ${exit.signal}` : `exited with code ${exit.code}`;
  return `The command ${ending}${lastError && `: ${lastError}`}`;
}
