import type { Json } from "../../expressions/json.ts";
import { overLimit, payloadProblem } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../needs.ts";
import { decryptOutput } from "./parted-output.ts";
import type { Parted } from "./protocol.ts";

// The parts of an output lie in a pipe that has their attempt's id, each under its offset in the whole base64 text.

export async function keepPart({ store, limits }: Needs, attempt: string, offset: number, body: string): Promise<void> {
  if (offset + body.length > 4 * Math.ceil(limits.payloadBytes / 3))
    throw new Refusal("invalid", overLimit("The output", "payloadBytes", limits));
  await store.pipes.add(attempt, offset, body);
}

export async function joinParts({ store, limits }: Needs, attempt: string, { key, length }: Parted): Promise<Json> {
  let text = "";
  while (text.length < length) {
    const part = await store.pipes.read(attempt, text.length);
    if (part === undefined) throw new Refusal("conflict", "A part of the output has not arrived.");
    text += part;
  }
  let output: Json;
  try {
    output = decryptOutput(key, text);
  } catch {
    throw new Refusal("invalid", "The parts of the output do not make up JSON.");
  }
  const problem = payloadProblem("The output", output, limits);
  if (problem) throw new Refusal("invalid", problem);
  return output;
}
