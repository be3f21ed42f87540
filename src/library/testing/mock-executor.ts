import type { DiagramNode } from "../../catalog/diagram.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import type { Attempt, Outcome } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import type { FlowNeeds } from "../../flow/dialect.ts";
import { isFlowGraph, type Task } from "../../flow/model.ts";
import { referenceTo, withFiles } from "../../flow/testing/files.ts";
import { inputOf, TOUCHES_WORLD } from "../../flow/testing/inputs.ts";
import { outcomeOf } from "../../flow/testing/mocks.ts";
import { asAnswer } from "../../flow/testing/model-mock.ts";
import { isHalf } from "../../flow/verbs/copy.ts";
import { dialectOf } from "../../service/runs/start.ts";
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
  /** By the flow's name and the task's id in its diagram. */
  private readonly mocks = new Map<string, Mock>();

  constructor(
    private readonly needs: FlowNeeds,
    private readonly keeper: Timekeeper,
  ) {
    const { runs } = needs.server;
    // The queues of agents are named only when a task is put on one.
    runs.observers.push({
      committed: (changed) => {
        for (const { attempts } of changed)
          for (const { after } of attempts.values()) if (after.job?.executor) runs.serve(after.job.executor, this);
      },
    });
  }

  /** A name that is not a full one stands for all the tasks that have it. */
  async add(flow: string, name: string, mock: Mock): Promise<void> {
    const tasks = (await this.nodesOf(flow)).filter(({ kind }) => TOUCHES_WORLD.includes(kind.toLowerCase()));
    const exact = tasks.filter(({ id }) => id === name);
    const named = exact.length > 0 ? exact : tasks.filter((task) => task.name === name);
    if (named.length === 0) {
      const [kinds, ids] = [TOUCHES_WORLD.join(", "), tasks.map(({ id }) => id)];
      throw new BatonError("missing", `"${flow}" has no task "${name}" of the kinds ${kinds}. ${advice(name, ids)}`);
    }
    for (const { id } of named) this.mocks.set(`${flow} ${id}`, mock);
  }

  private async nodesOf(flow: string): Promise<DiagramNode[]> {
    const dialect = dialectOf(this.needs, flow);
    const latest = dialect.repository?.versions(flow).at(-1);
    const stored = latest && (await dialect.repository?.read(flow, latest.version));
    if (!stored) throw new BatonError("missing", `There is no flow "${flow}". Load it before you mock its tasks.`);
    return (await dialect.draw?.(stored.text))?.nodes ?? [];
  }

  async run(input: Json, signal: AbortSignal, context: ExecutorContext): Promise<Outcome> {
    const { runId: run, attemptId: id } = context;
    const found = await this.needs.runs.readRun(run, (live) => {
      const own = live.run.attempt(parseAttemptId(id)?.attempt ?? 0) as Attempt;
      // A copy is mocked as a whole, by the half that gives its output.
      if (isHalf(own) && own.task.endsWith(".send")) return undefined;
      const attempt = isHalf(own) ? (live.run.attempt(own.token.parent) as Attempt) : own;
      const { flow, dialect } = live.run.head;
      const task = isFlowGraph(live.graph) ? live.graph.taskOf(attempt, live.run) : undefined;
      const name = this.needs.definitions.dialect(dialect).nodeIdOf?.(live, attempt);
      return { attempt, task, flow, name, given: attempt === own ? input : attempt.input };
    });
    if (!found) return { status: "succeeded", output: {} };
    const { attempt, task, flow, name, given } = found;
    const { answer, takesMs, files } = this.mocks.get(`${flow} ${name}`) ?? NO_MOCK;
    const log = (line: string): void => void context.log("stdout", `${line}\n`);
    const told = { id, name: attempt.task, run, flow, retries: attempt.retries, signal, log };
    const outcome = await this.ask(task, () => answer(decode(task ? inputOf(task, given) : given) as JsonObject, told));
    await this.sleep(takesMs, signal);
    return signal.aborted ? { status: "canceled" } : keepFiles(asAnswer(task, given, outcome), attempt, files, context);
  }

  /** Only a flow's task has a usual output. */
  private async ask(task: Task | undefined, answer: () => unknown): Promise<Outcome> {
    try {
      const { output } = encode({ output: await this.keeper.standStill(answer) }) as { output?: Json };
      return task ? outcomeOf(task, output) : { status: "succeeded", output: output ?? {} };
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
