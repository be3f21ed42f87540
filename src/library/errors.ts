import type { Problem } from "./types.ts";

export type ErrorCode =
  "invalid" | "unauthorized" | "forbidden" | "missing" | "conflict" | "throttled" | "unavailable" | "closed";

/** A call that Baton did not carry out. Only after `unavailable` or `closed` may it have had its effect all the same. */
export class BatonError extends Error {
  override readonly name: string = "BatonError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** Its message quotes each mistake in its line. */
export class InvalidFlowError extends BatonError {
  override readonly name: string = "InvalidFlowError";
  readonly problems: Problem[];

  constructor(message: string, problems: Problem[]) {
    super("invalid", message);
    this.problems = problems;
  }
}

/** A worker's function throws this to fail its task, whatever tries are left. */
export class FinalError extends Error {
  override readonly name: string = "FinalError";
}

const INTERRUPTIONS = {
  canceled: "The task was canceled",
  timeout: "The task timed out",
  lost: "The task's lease was lost",
  closed: "The worker is stopping",
};

/** The reason of a task's signal. */
export class Interruption extends Error {
  override readonly name: string = "Interruption";
  readonly code: "canceled" | "timeout" | "lost" | "closed";

  constructor(code: Interruption["code"]) {
    super(INTERRUPTIONS[code]);
    this.code = code;
  }
}
