import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import type { Launch } from "../../engine/run.ts";
import { FlowDialect } from "../../flow/dialect.ts";
import { isConductorFile } from "../../flow/files/conductor-file.ts";
import { readFlowFile } from "../../flow/files/flow-files.ts";
import { assembleAt } from "../../server/assemble-at.ts";
import { flowExecutors } from "../../server/executors.ts";
import type { RunJson } from "../../service/runs/run-json.ts";
import { isDatabaseUrl } from "../../store/connect.ts";
import { loadConductor } from "../dialects.ts";
import { EXIT, exitCodeOf } from "../exit.ts";
import { describeFailure } from "../failure.ts";
import { describeResult } from "../format.ts";
import { readInput } from "../input-file.ts";
import { Family } from "../local/family.ts";
import { LocalFiles, saveFiles } from "../local/local-files.ts";
import { Progress } from "../local/progress.ts";
import { prepareFlow } from "../local/runnable.ts";
import { showOutput } from "../local/shown-executors.ts";
import { print, printJson, printNote } from "../output.ts";
import { secretsKeyOfRun } from "../serve-access.ts";
import { onStopSignal } from "../signals.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function run(file: string, options: OptionsOf<"run">, command: Command): Promise<number> {
  const { limit: limits, port } = options;
  // A URL in the environment is there for the servers, and a trial must not join them unasked.
  const isServers = command.getOptionValueSource("db") === "env" && isDatabaseUrl(options.db ?? "");
  const db = isServers ? undefined : options.db;
  const source = await readFlowFile(file, limits);
  const prepare = isConductorFile(source) ? (await loadConductor("files")).prepareDefinition : prepareFlow;
  const { trigger, yes, fired, conductorModules } = options;
  const files = new LocalFiles();
  const given = await readInput(options, limits, (open) => files.note(open));
  const settings = { trigger, yes, fired, conductorModules, ...given };
  const runnable = await prepare(source, settings, limits);

  const workers = port === undefined ? undefined : await import("../local/worker-port.ts");
  const install = workers?.dialectInstaller(options) ?? runnable.install;
  const workDir = mkdtempSync(join(tmpdir(), "baton-run-"));
  const progress = new Progress(options.json ? process.stderr : process.stdout);
  const needs = await assembleAt(db, ({ pipes }) => {
    const executors = {
      ...flowExecutors(workDir, limits, pipes, options),
      ...workers?.dialectExecutors(limits),
      ...runnable.executors,
    };
    return {
      limits,
      secretsKey: secretsKeyOfRun(db, options.secretsKey),
      executors: showOutput(executors, progress, limits, db !== undefined || port !== undefined),
      onError: (error) => progress.note(describeFailure(error)),
    };
  }).catch((error: unknown) => {
    progress.close();
    rmSync(workDir, { recursive: true });
    throw error;
  });
  const flows = new FlowDialect(needs, runnable.findCalled);
  needs.definitions.register(flows);
  install?.(needs);

  let closePort: (() => Promise<void>) | undefined;
  let ending: Ending;
  try {
    closePort = await workers?.serveWorkers(needs, flows, port ?? 0, options.anonymousConductor);
    await needs.open();
    const launch = await files.passTo(needs, await runnable.launch(needs, flows));
    ending = await runToEnd(new Family(needs, progress, port !== undefined, runnable.habits), launch, progress);
    if (options.saveFiles) await saveFiles(needs, ending.result.id, options.saveFiles);
    // A store may hold other runs, and a command that was begun for one of them must not be cut short.
    if (db !== undefined) needs.runs.stop(Number.POSITIVE_INFINITY);
  } finally {
    needs.runs.stop();
    await needs.runs.drained();
    await closePort?.();
    await needs.runs.close();
    progress.close();
    rmSync(workDir, { recursive: true, force: true });
  }

  const { result, isInterrupted } = ending;
  if (options.json) printJson(result);
  else (result.status === "succeeded" ? print : printNote)(describeResult(result));
  return isInterrupted ? EXIT.canceled : exitCodeOf(result.status);
}

type Ending = { result: RunJson; isInterrupted: boolean };

async function runToEnd(family: Family, launch: Launch, progress: Progress): Promise<Ending> {
  let isInterrupted = false;
  const stopListening = onStopSignal((isRepeat, signal) => {
    isInterrupted = true;
    progress.note(isRepeat ? "Killing what is left." : "The run is canceling. Press Ctrl-C again to force it.");
    family.cancel(`Interrupted by ${signal}`, isRepeat);
  });
  const result = await family.run(launch).finally(stopListening);
  return { result, isInterrupted };
}
