// A read begins in the server itself. Once it turns out to be large it is dropped, and a reader does it from the start.

import { shareOf } from "../access/principal.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Needs } from "./needs.ts";
import { type Printed, readBudget } from "./readers/held-answers.ts";
import type { Call } from "./readers/messages.ts";
import type { Asking, ReadKind } from "./readers/readers.ts";

/** Reading a run costs this much beside its size. */
const RUN_BYTES = 4096;
/** A definition is read to be compiled or drawn, which takes far longer than parsing. */
const DEFINITION_FACTOR = 32;

export class NeedsReader extends Error {
  constructor(readonly kind: ReadKind) {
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
  return readers?.canRead === true && run.memory > readBudget();
}

/** Gives what `read` gives, unless it passes the read budget, and then a reader's answer to the call. */
export async function readHereOrInReader<Parts extends Needs, T>(
  parts: Parts,
  call: Call,
  asking: Omit<Asking, "kind">,
  read: (parts: Parts) => T | Promise<T>,
): Promise<T | Printed> {
  if (!parts.readers?.canRead) return read(parts);
  try {
    return await read(withReadBudget(parts, shareOf(call.caller), asking.isGone));
  } catch (error) {
    if (!(error instanceof NeedsReader)) throw error;
    return parts.readers.ask(call, { ...asking, kind: error.kind });
  }
}

/** Parts that throw `NeedsReader` before they take in more than the read budget, and whose searches end with their caller. */
export function withReadBudget<Parts extends Needs>(parts: Parts, caller: string, isGone?: () => boolean): Parts {
  const { runs, definitions, readers } = parts;
  if (!readers?.canRead) return parts;
  let leftBytes = readBudget();
  const charge = (bytes: number): void => {
    leftBytes -= bytes;
    if (leftBytes < 0) throw new NeedsReader("reads");
  };
  const store = parts.store.metered(charge, async (statement) => {
    if (statement.cost === "text") throw new NeedsReader("searches");
    return readers.scan(statement, { caller, isGone, charge });
  });
  const readRun: typeof runs.readRun = async (id, view) => {
    charge(RUN_BYTES);
    return runs.readRun(id, view, charge);
  };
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
