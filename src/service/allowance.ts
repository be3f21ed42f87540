// A read begins in the server itself. Once it turns out to be large it is dropped, and a reader does it from the start.
// Its allowance is what an answer in memory may take.

import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Needs } from "./needs.ts";
import { roomInMemory } from "./readers/held-answers.ts";
import type { Call } from "./readers/messages.ts";
import type { Printed } from "./readers/printed.ts";
import type { Asking, LaneName } from "./readers/readers.ts";

/** Reading a run costs this much however small it is. */
const LEAST_RUN_BYTES = 4096;
/** A definition is read to be compiled or drawn, which takes far longer than parsing. */
const DEFINITION_FACTOR = 32;

export class TooLarge extends Error {
  constructor(readonly lane: LaneName) {
    super("The read is for a reader");
  }
}

/** A change was made to a run that is too large to be shown here. */
export class ChangedLargeRun extends Error {
  constructor(readonly id: string) {
    super();
  }
}

export function isForReader({ readers }: Pick<Needs, "readers">, { run }: RunSnapshot): boolean {
  return readers?.canRead === true && run.memory > roomInMemory();
}

/** Gives what `read` gives, unless it passes the allowance, and then a reader's answer to the call. */
export async function readHereOrAside<Parts extends Needs, T>(
  parts: Parts,
  call: Call,
  asking: Omit<Asking, "lane">,
  read: (parts: Parts) => T | Promise<T>,
): Promise<T | Printed> {
  if (!parts.readers?.canRead) return read(parts);
  try {
    return await read(withAllowance(parts, call.caller.name, asking.isGone));
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    return parts.readers.ask(call, { ...asking, lane: error.lane });
  }
}

/** Parts that throw `TooLarge` before they take in more than the allowance, and whose searches end with their caller. */
export function withAllowance<Parts extends Needs>(parts: Parts, caller: string, isGone?: () => boolean): Parts {
  const { runs, definitions, readers } = parts;
  if (!readers?.canRead) return parts;
  let leftBytes = roomInMemory();
  const charge = (bytes: number): void => {
    leftBytes -= bytes;
    if (leftBytes < 0) throw new TooLarge("reads");
  };
  const store = parts.store.metered(charge, async (statement) => {
    if (statement.cost === "text") throw new TooLarge("searches");
    return readers.scan(statement, { caller, isGone, charge });
  });
  const readRun: typeof runs.readRun = (id, view) =>
    runs.readRun(id, view, (bytes) => charge(Math.max(bytes, LEAST_RUN_BYTES)));
  const text = async (id: string): Promise<string> => {
    const found = await definitions.text(id);
    charge(found.length * DEFINITION_FACTOR);
    return found;
  };
  return { ...parts, store, runs: replacing(runs, { readRun }), definitions: replacing(definitions, { text }), charge };
}

function replacing<T extends object>(original: T, members: Partial<T>): T {
  return Object.assign(Object.create(original), members);
}
