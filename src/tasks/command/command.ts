import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { rm, stat, writeFile } from "node:fs/promises";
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
import { RunFolders } from "../run-folders.ts";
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
  /** Set if it passes files within an `each`, whose items run side by side and so get a folder each. */
  item?: string | null;
  /** The hash of the list of its flow's files. */
  flowFiles?: string;
  run: string | Json[];
  env?: JsonObject;
  stdin?: Json;
  cwd?: string;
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

export function commandExecutor({ workDir, limits }: { workDir: string; limits: Limits }): Executor {
  const folders = new RunFolders(workDir);
  return {
    slots: limits.commandSlots,
    startsAtOnce: 16,
    repeatable: false,
    folders,
    async run(input, signal, context) {
      (await context.guard?.())?.refuse(HOST_USES.command);
      const scratchDir = await onceThereIsRoom(makeScratchFolder, signal);
      const command = input as CommandInput;
      const output = new CommandOutput(join(scratchDir, "output.json"), command.parse, limits, context.reserve);
      try {
        const runFolder = resolve(folders.pathOf(context.runId));
        const { cwd = ".", item, flowFiles } = command;
        const home = item ? join(runFolder, ".items", item) : runFolder;
        const runIn = (given: CommandInput): Promise<Outcome> =>
          runCommand(given, home, scratchDir, output, signal, context);
        const passesFiles = command.inputFiles !== undefined || command.outputFiles !== undefined;
        if (passesFiles || flowFiles || !isAbsolute(cwd))
          await onceThereIsRoom(() => folders.make(context.runId), signal);
        const runWith = (folder: string): Promise<Outcome> =>
          runIn({ ...command, env: { ...command.env, BATON_FILES_DIR: folder } });
        if (flowFiles) {
          const { layOutFlowFiles } = await import("../files/flow-files.ts");
          await layOutFlowFiles(flowFiles, resolve(workDir), home, context.files, signal);
        }
        if (!passesFiles) return await (flowFiles ? runWith(home) : runIn(command));
        const { withFiles } = await import("../files/command-files.ts");
        return await withFiles(command, { runFolder, home }, signal, context, runWith);
      } catch (error) {
        return error === signal.reason ? { status: "canceled" } : { status: "failed", error: (error as Error).message };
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
  home: string,
  scratchDir: string,
  output: CommandOutput,
  signal: AbortSignal,
  context: ExecutorContext,
): Promise<Outcome> {
  const outputFile = output.file;
  const args = argumentsOf(input);
  const env = environmentOf(input, outputFile, context);
  const cwd = await folderOf(input, home);
  await onceThereIsRoom(() => writeFile(outputFile, "", { mode: 0o600 }), signal);
  const child = await paced(() => {
    signal.throwIfAborted();
    return startGate(args, cwd, env, input.stdin);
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
    if (!isCutShort) gate.write("\n");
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

function environmentOf(input: CommandInput, outputFile: string, context: ExecutorContext): NodeJS.ProcessEnv {
  const inherited = publicVariables();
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

async function startGate(
  args: string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
  stdin: Json | undefined,
): Promise<ChildProcess> {
  try {
    const child = spawn("/bin/sh", ["-c", GATE, GATE_NAME, ...args], {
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
  if (lastError.startsWith(`${GATE_NAME}: `)) {
    return `The program "${args[0]}" ${exit.code === 127 ? "was not found" : "cannot be run"}`;
  }
  if ((input.successCodes ?? [0]).some((code) => asNumber(code) === exit.code)) return undefined;
  const ending = exit.signal ? `was ended by ${exit.signal}` : `exited with code ${exit.code}`;
  return `The command ${ending}${lastError && `: ${lastError}`}`;
}
