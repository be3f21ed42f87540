import { createInterface } from "node:readline";
import { Refusal } from "../runtime/refusal.ts";
import type { GivenInput } from "./input-file.ts";
import { oneLine } from "./output.ts";

export interface StartOptions extends GivenInput {
  trigger?: string;
  yes?: boolean;
  /** For `baton run`: members of `trigger`, as JSON. */
  fired?: string;
}

export function confirmStart(flow: string, trigger: string): Promise<void> {
  return confirm(`Start ${flow} by its trigger ${trigger}?`, `The trigger "${trigger}" asks first`);
}

/** Returns only if a person says yes. Where there is nobody to ask, the answer is no. */
export async function confirm(question: string, need: string, declined = "Nothing was started."): Promise<void> {
  if (!process.stdin.isTTY) throw new Refusal("invalid", `${need}, and there is no terminal to ask on. Add --yes.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    terminal.on("close", () => resolve(""));
    terminal.question(oneLine(`${question} [y/N] `), resolve);
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Refusal("forbidden", declined);
}
