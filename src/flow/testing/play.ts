import type { Step } from "../../engine/events.ts";
import type { Launch } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { loadSandbox } from "../../expressions/sandbox.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { type CompiledLaunch, Rehearsal } from "../../service/runs/rehearsal.ts";
import type { Executor } from "../../tasks/executor.ts";
import type { Flow } from "../compile/load.ts";
import { prepareStart } from "../start.ts";
import type { TestCase } from "./cases.ts";
import { REQUESTER } from "./mocks.ts";
import { StandIn } from "./stand-in.ts";

/** Enough for a few tasks on each item of the widest `each`. */
const STEPS_PER_ITEM = 10;

export interface Stage {
  flow: Flow;
  limits: Limits;
  /** The only executor that a test has. */
  scripts?: Executor;
  /** Throws a Refusal if there is none. */
  findCalled(name: string): Promise<Flow>;
  onStep?(live: RunSnapshot, step: Step): void;
}

/** Plays a case until its run ends or nothing more can happen. Throws a Refusal if that takes too many steps. */
export async function play(test: TestCase, { flow, limits, scripts, findCalled, onStep }: Stage): Promise<Run> {
  const standIn = new StandIn(test.mocks);
  const cues = groupBy(test.cues, ({ after }) => after);
  const made = new Map<string, number>();
  const timed: Executor | undefined = scripts && {
    ...scripts,
    run: (input, signal, context) => scripts.run({ ...(input as JsonObject), nowMs: rehearsal.nowMs }, signal, context),
  };
  const rehearsal: Rehearsal = new Rehearsal({
    id: test.runId,
    startMs: test.startMs,
    maxSteps: STEPS_PER_ITEM * Math.max(limits.fanOut, limits.visits),
    executors: new Map(timed && [["script", timed]]),
    signal: new AbortController().signal,
    async find(call) {
      const called = await findCalled(call.flow);
      if (called.needsSandbox) await loadSandbox(limits);
      return produce(called, test, prepareStart(called, call, "workflow", limits, test.given, rehearsal.nowMs));
    },
    answer: (live, attempt) => standIn.answer(live, attempt),
    isMocked: (live, attempt) => standIn.isMocked(live, attempt),
    onStep(live, step, lastSeqBefore) {
      onStep?.(live, step);
      const { head, lastSeq } = live.run;
      if (head.parent || cues.size === 0) return;
      const reached = [""];
      for (let seq = lastSeqBefore + 1; seq <= lastSeq; seq++) {
        const task = live.run.attempt(seq)?.task ?? "";
        made.set(task, (made.get(task) ?? 0) + 1);
        reached.push(`${task} ${made.get(task)}`);
      }
      for (const key of reached) {
        for (const { afterMs, event } of cues.get(key) ?? []) rehearsal.sendLater(head.id, afterMs, event);
        cues.delete(key);
      }
    },
  });
  const { trigger, input, settings, fired } = test;
  return (
    await rehearsal.play(produce(flow, test, { trigger, input, settings, extra: { fired }, startedBy: REQUESTER }))
  ).run;
}

function produce(
  flow: Flow,
  { agents }: TestCase,
  start: Pick<Launch, "trigger" | "input" | "settings" | "extra" | "startedBy">,
): CompiledLaunch {
  const launch = { dialect: "flow", definition: "", flow: flow.name, flowVersion: 1, ...start };
  return { launch, graph: { ...flow.graph, hosts: () => agents } };
}
