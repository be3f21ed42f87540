import type { Command } from "commander";
import { Refusal } from "../../runtime/refusal.ts";
import { bashScript } from "../completion/bash.ts";
import { fishScript } from "../completion/fish.ts";
import { outlineOf } from "../completion/outline.ts";
import { zshScript } from "../completion/zsh.ts";
import { printAnswer } from "../output.ts";

const SHELLS = new Map(Object.entries({ bash: bashScript, zsh: zshScript, fish: fishScript }));

export async function completion(shell: string, { json }: { json?: boolean }, command: Command): Promise<void> {
  const script = SHELLS.get(shell)?.(outlineOf(command.parent ?? command));
  if (!script) throw new Refusal("invalid", `Name one of these shells: ${[...SHELLS.keys()].join(", ")}.`);
  printAnswer({ json }, { shell, script }, () => script);
}
