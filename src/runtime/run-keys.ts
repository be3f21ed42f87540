// What a start or a retry is told about a flow's key. No message has the key itself, which either run may mask.

import { isDeepStrictEqual } from "node:util";
import type { Launch, RunHead } from "../engine/run.ts";
import { member } from "../expressions/json.ts";
import { holdsLongSecret } from "../expressions/mask.ts";
import { Refusal } from "./refusal.ts";

/** A start is refused, since a run with its key is going. That `run` is named unless the start differs from it. */
export class KeyInUse extends Refusal {
  readonly run?: string;

  constructor(holder: string, difference?: string) {
    super("conflict", `${inUse(holder)}${difference ?? ""}.`);
    if (difference === undefined) this.run = holder;
  }
}

export function cannotRetryBeside(run: string): Refusal {
  return new Refusal("conflict", `${inUse(run)}, so this one cannot be retried.`);
}

function inUse(run: string): string {
  return `The run ${run} has the same key and is still going`;
}

/** Refuses a start that cannot be given the run which is going with its key. */
export function demandJoinable({ id, input }: RunHead, launch: Launch): void {
  const refuse = (why: string): never => {
    throw new KeyInUse(id, why);
  };
  const names = new Set([...Object.keys(launch.input), ...Object.keys(input)]);
  const other = [...names].find((name) => !isDeepStrictEqual(member(input, name), member(launch.input, name)));
  if (other !== undefined) refuse(`, with another value for the input "${other}"`);
  if (launch.parent && launch.lineage?.includes(id)) refuse(". It led to this call, which could wait for it for ever");
  if (launch.awaitedBy) refuse(". A call from another namespace waits only for a run that it has started");
}

/** Whoever guessed such a key could tell from finding its run. */
export function demandOpenKey({ flow, key }: Launch, secrets: readonly string[]): void {
  if (key !== undefined && holdsLongSecret(key, secrets))
    throw new Refusal("invalid", `Everyone can see the key of a run of "${flow}", so it must not hold a secret.`);
}
