import { createInterface } from "node:readline";
import type { RunEvent } from "../../engine/events.ts";
import type { Attempt, RunHead } from "../../engine/run.ts";
import { maskOf } from "../../expressions/mask.ts";
import { answerCommand } from "../../flow/control/orders.ts";
import { type ApprovalRequest, LOCAL_USER, objection } from "../../flow/verbs/approval.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { oneLine, printable, printNote } from "../output.ts";
import type { Progress } from "./progress.ts";

const CLOSED = "The terminal closed without an answer.";

interface Question {
  head: RunHead;
  attempt: Attempt;
  request: ApprovalRequest;

  /** Is aborted when the approval ends in another way. */
  signal: AbortSignal;
}

/** Asks on the terminal. Resolves with what to send the run, or with nothing if that is no longer wanted. */
export async function askApproval(
  { head, attempt, request, signal }: Question,
  progress: Progress,
): Promise<RunEvent | undefined> {
  if (signal.aborted) return undefined;
  const fail = (error: string): RunEvent => ({
    type: "report",
    attempt: attempt.seq,
    outcome: { status: "failed", error, final: true },
  });
  const reason = objection(request, head.startedBy, LOCAL_USER);
  if (reason) return fail(reason);
  if (process.stdin.readableEnded) return fail(CLOSED);

  progress.showFooter(false);
  // The terminal keeps its own line editing, so Ctrl-C still cancels the run.
  const terminal = createInterface({ input: process.stdin, terminal: false, signal });
  const lines = terminal[Symbol.asyncIterator]();
  async function ask(prompt: string): Promise<string | undefined> {
    process.stderr.write(prompt);
    return (await lines.next()).value?.trim();
  }
  try {
    for (;;) {
      const word = await ask(
        `${oneLine(attempt.task)}: ${printable(maskOf(head.masks).text(request.prompt))}\nApprove? [y/N] `,
      );
      if (word === undefined) return signal.aborted ? undefined : fail(CLOSED);
      const approved = /^y(es)?$/i.test(word);
      const typed: [string, string][] = [];
      for (const name of approved ? Object.keys(request.fields) : []) {
        const text = await ask(`${name}: `);
        if (text) typed.push([name, text]);
      }
      try {
        const answer = { approved, by: LOCAL_USER, textFields: Object.fromEntries(typed) };
        return { type: "control", command: answerCommand(head.startedBy, attempt, answer) };
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        printNote(error.message);
      }
    }
  } finally {
    terminal.close();
    progress.showFooter(true);
  }
}
