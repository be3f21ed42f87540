import { parseAttemptId } from "../../engine/ids.ts";
import type { Attempt, Outcome } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import type { FlowNeeds } from "../../flow/dialect.ts";
import { type FlowGraph, isFlowGraph, type Task } from "../../flow/model.ts";
import { fullNames } from "../../flow/task-names.ts";
import { referenceTo, withFiles } from "../../flow/testing/files.ts";
import { inputOf, TOUCHES_WORLD } from "../../flow/testing/inputs.ts";
import { outcomeOf } from "../../flow/testing/mocks.ts";
import { isHalf } from "../../flow/verbs/copy.ts";
import type { Executor, ExecutorContext } from "../../tasks/executor.ts";
import { BatonError, FinalError } from "../errors.ts";
import { messageOf } from "../thrown.ts";
import type { JsonObject, MockFunction } from "../types.ts";
import { decode, encode } from "../values.ts";
import type { Timekeeper } from "./timekeeper.ts";

export interface Mock {
  answer: MockFunction;
  takesMs: number;
  files: Record<string, string>;
}

const NO_MOCK: Mock = { answer() {}, takesMs: 0, files: {} };

/** Stands in for every executor that would touch the world, on the server or on an agent. */
export class MockExecutor implements Executor {
  readonly slots = Number.MAX_SAFE_INTEGER;
  readonly repeatable = false;
  /** By the flow's name and the task's full name. */
  private readonly mocks = new Map<string, Mock>();

  constructor(
    private readonly needs: FlowNeeds,
    private readonly keeper: Timekeeper,
  ) {
    const { runs } = needs.server;
    // The queues of agents are named only when a task is put on one.
    runs.observers.push({
      committed: (changed) => {
        for (const { graph, attempts } of changed)
          for (const { after } of isFlowGraph(graph) ? attempts.values() : [])
            if (after.job?.executor) runs.serve(after.job.executor, this);
      },
    });
  }

  /** A name that is not a full one stands for all the tasks that have it. */
  async add(flow: string, name: string, mock: Mock): Promise<void> {
    const { flows, definitions } = this.needs;
    const graph = (await flows.compile(await definitions.text((await flows.find(flow)).definition))) as FlowGraph;
    const tasks = [...fullNames(graph)].filter(([{ verb = "" }]) => TOUCHES_WORLD.includes(verb));
    const exact = tasks.filter(([, full]) => full === name);
    const named = exact.length > 0 ? exact : tasks.filter(([{ node }]) => node.name === name);
    if (named.length === 0) {
      const fix = advice(name, new Map(tasks).values());
      throw new BatonError(
        "missing",
        `"${flow}" has no task "${name}" of the kinds ${TOUCHES_WORLD.join(", ")}. ${fix}`,
      );
    }
    for (const [, full] of named) this.mocks.set(`${flow} ${full}`, mock);
  }

  async run(input: Json, signal: AbortSignal, context: ExecutorContext): Promise<Outcome> {
    const { runId: run, attemptId: id } = context;
    const found = await this.needs.runs.readRun(run, (live) => {
      const [graph, own] = [live.graph as FlowGraph, live.run.attempt(parseAttemptId(id)?.attempt ?? 0) as Attempt];
      // A copy is mocked as a whole, by the half that gives its output.
      if (isHalf(own) && own.task.endsWith(".send")) return undefined;
      const attempt = isHalf(own) ? (live.run.attempt(own.token.parent) as Attempt) : own;
      const [task, { flow }] = [graph.taskOf(attempt, live.run), live.run.head];
      return { attempt, task, flow, name: fullNames(graph).get(task), given: attempt === own ? input : attempt.input };
    });
    if (!found) return { status: "succeeded", output: {} };
    const { attempt, task, flow, name, given } = found;
    const { answer, takesMs, files } = this.mocks.get(`${flow} ${name}`) ?? NO_MOCK;
    const log = (line: string): void => void context.log("stdout", `${line}\n`);
    const told = { id, name: attempt.task, run, flow, retries: attempt.retries, signal, log };
    const outcome = await this.ask(task, () => answer(decode(inputOf(task, given)) as JsonObject, told));
    await this.sleep(takesMs, signal);
    return signal.aborted ? { status: "canceled" } : keepFiles(outcome, attempt, files, context);
  }

  private async ask(task: Task, answer: () => unknown): Promise<Outcome> {
    try {
      const { output } = encode({ output: await this.keeper.standStill(answer) });
      return outcomeOf(task, output as Json | undefined);
    } catch (thrown) {
      return { status: "failed", error: messageOf(thrown), final: thrown instanceof FinalError };
    }
  }

  private async sleep(delayMs: number, signal: AbortSignal): Promise<void> {
    if (delayMs === 0 || signal.aborted) return;
    const { clock } = this.keeper;
    this.keeper.asleep++;
    await new Promise<void>((resolve) => {
      const cancel = clock.at(clock.now() + delayMs, resolve);
      signal.addEventListener("abort", () => resolve(cancel()));
    });
    this.keeper.asleep--;
  }
}

/** They are really stored, so that a worker can read them. One that the mock does not give is empty. */
async function keepFiles(
  given: Outcome,
  attempt: Attempt,
  texts: Mock["files"],
  { files }: ExecutorContext,
): Promise<Outcome> {
  const references = Object.entries(texts).map(([path, text]) => [path, referenceTo(path, text)]);
  const outcome = withFiles(given, attempt, Object.fromEntries(references));
  for (const path of Object.keys(outcome.files ?? {}))
    await files.keep(async function* () {
      yield Buffer.from(texts[path] ?? "");
    });
  return outcome;
}
