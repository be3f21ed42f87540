import * as z from "zod";
import { MASKED, RUN_STATUS, TIME } from "../../shapes.ts";

const WAIT = z.object({
  run: z.string().describe("The run itself, or one that it has called"),
  task: z.string().nullable().describe("Null for the run as a whole"),
  attempt: z.string().nullable().describe("The oldest of those that it stands for"),
  kind: z.enum([
    ...["queue", "worker", "executor", "lock", "rate", "timer", "retry", "approval", "signal", "report"],
    ...["child", "join", "container", "pause", "cleanup", "cancel", "moving", "hold"],
  ] as const),
  count: z.int().describe("How many attempts of the task wait in this way"),
  depth: z.int().describe("It is inside the nearest wait before it that has less"),
  since: TIME,
  needsAttention: z.boolean().describe("It will not end until someone acts"),
  text: z.string(),
});

const DECISION = z.object({
  from: z.string().describe("A task or the trigger"),
  attempt: z.string().nullable().describe("The latest that went this way"),
  status: z.string(),
  at: TIME,
  times: z.int().describe("How many attempts of the task ended so and took the same edges"),
  version: z.int().optional().describe("In a run that has been migrated, the version whose edges these are"),
  edges: z.array(
    z.object({
      to: z.string().nullable().describe("Null for the run's end"),
      taken: z.boolean(),
      reason: z.string(),
      seen: z.record(z.string(), z.string()).describe("What the condition read then, as JSON that may be cut short"),
    }),
  ),
});

export const WHY = z.object({
  id: z.string(),
  flow: z.string(),
  status: RUN_STATUS,
  summary: z.string(),
  waits: z.array(WAIT),
  decisions: z.array(DECISION).describe("Oldest first"),
  leftOut: z.object({ waits: z.int(), decisions: z.int() }),
  masked: MASKED,
});

export type Wait = z.output<typeof WAIT>;
export type Decision = z.output<typeof DECISION>;
export type Why = z.output<typeof WHY>;
