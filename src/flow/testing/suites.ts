import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { dirname, isAbsolute, join, resolve } from "node:path";
import type { Limits } from "../../expressions/limits.ts";
import { loadSandbox } from "../../expressions/sandbox.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { checkAll, checkFlow, InvalidFlow } from "../compile/checked.ts";
import type { Flow } from "../compile/load.ts";
import { isConductorFile } from "../files/conductor-file.ts";
import { readFlowFile } from "../files/flow-files.ts";
import { TEST_FILE } from "../files/flow-paths.ts";
import { Neighbours } from "../files/neighbours.ts";
import { filesBelow } from "../files/subfolders.ts";
import { formatProblems } from "../read/problem.ts";
import { Source } from "../read/source.ts";
import { readCases, readTestFile, type TestCase } from "./cases.ts";
import { TaskTable } from "./task-table.ts";

/** A flow under test, with those that it calls. */
interface Subject {
  flow: Flow;
  flowFile: string;
  tasks: TaskTable;
  findCalled(name: string): Promise<Flow>;
}

export interface Suite extends Subject {
  file: string;
  tests: TestCase[];
}

/** Reads every test file first, so that all mistakes are told at once and before any case is played. */
export async function loadSuites(paths: string[], limits: Limits, note: (message: string) => void): Promise<Suite[]> {
  const subjects = new Map<string, Promise<Subject>>();
  const subjectAt = (file: string): Promise<Subject> => {
    const subject = subjects.get(resolve(file)) ?? loadSubject(file, limits);
    subjects.set(resolve(file), subject);
    return subject;
  };
  const files = new Set((await Promise.all(paths.map((path) => testFilesAt(path, note)))).flat());
  return checkAll(files, (file) => loadSuite(file, subjectAt, limits));
}

/** A flow's own file stands for the test file beside it. */
async function testFilesAt(path: string, note: (message: string) => void): Promise<string[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) {
    const beside = path.replace(/\.ya?ml$/i, ".test$&");
    return [existsSync(beside) ? beside : path];
  }
  const own = (await readdir(path)).filter((name) => !name.startsWith(".") && TEST_FILE.test(name));
  const below = await filesBelow(path, TEST_FILE, { onUnreadable: note });
  const files = [...own.map((name) => join(path, name)), ...below];
  if (files.length === 0) throw new Refusal("missing", `There is no *.test.yaml file in ${path}.`);
  return files.sort();
}

async function loadSuite(file: string, subjectAt: (file: string) => Promise<Subject>, limits: Limits): Promise<Suite> {
  const source = new Source(file, (await readFlowFile(file, limits)).source);
  const root = readTestFile(source, limits);
  const named = root?.get("flow");
  const flowFile = named
    ? isAbsolute(named.text)
      ? named.text
      : join(dirname(file), named.text)
    : file.replace(TEST_FILE, "$1");
  if (flowFile === file) root?.report("flow.missing", 'Name this file FLOW.test.yaml, or give it a "flow".');
  else if (!existsSync(flowFile))
    (named ?? root)?.report("flow.missing", `There is no file ${flowFile}. Set "flow" to the flow's path from here.`);
  else if (root) {
    const subject = await subjectAt(flowFile);
    const tests = readCases(root, subject.flow, subject.tasks, limits);
    if (source.problems.length === 0) return { ...subject, file, tests };
  }
  throw new InvalidFlow(formatProblems(source.problems, source.text), source.problems);
}

async function loadSubject(flowFile: string, limits: Limits): Promise<Subject> {
  const source = await readFlowFile(flowFile, limits);
  if (isConductorFile(source))
    throw new Refusal("invalid", `${flowFile} is not a flow, and only flows have test files.`);
  const checked = checkFlow(source, limits);
  if (checked.flow.needsSandbox) await loadSandbox(limits);
  const neighbours = new Neighbours(checked, limits);
  // A call that is mocked needs no file.
  const tasks = new TaskTable(checked.flow, await neighbours.findAllCalled({ mayBeMissing: true }));
  return { flow: checked.flow, flowFile, tasks, findCalled: async (name) => (await neighbours.find(name)).flow };
}
