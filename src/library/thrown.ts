// What is told of a value that a program's function threw.
import { inspect } from "node:util";

/** Node's error for a host that refuses each of its addresses has no message but those of its parts. */
export function messageOf(thrown: unknown): string {
  if (!(thrown instanceof Error)) return typeof thrown === "string" ? thrown : inspect(thrown);
  const ofParts = partsOf(thrown).map(({ message }) => message);
  return thrown.message || ofParts.filter(Boolean).join("; ") || thrown.name;
}

export function traceOf(error: Error): string {
  const errors = new Set([error]);
  for (const each of errors)
    for (const cause of [each.cause, ...partsOf(each)]) if (cause instanceof Error) errors.add(cause);
  return Array.from(errors, (each) => each.stack ?? String(each)).join("\nCaused by: ");
}

function partsOf(error: Error): Error[] {
  return error instanceof AggregateError ? [error.errors].flat().filter((part) => part instanceof Error) : [];
}
