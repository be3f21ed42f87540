import { move, transferableSymbol, valueSymbol } from "piscina";
import { readHead, readMail } from "./parse.ts";

const JOBS = { readHead, readMail };

export type Jobs = typeof JOBS;
export type Reply = { result: unknown } | { refusal: string };

export default async function work({ name, given }: { name: keyof Jobs; given: unknown[] }): Promise<Reply> {
  try {
    const result: Awaited<ReturnType<Jobs[keyof Jobs]>> = await Reflect.apply(JOBS[name], undefined, given);
    // Copying the attachments would hold up the thread that commits.
    const buffers = "parts" in result ? result.parts.map(({ content }) => content.buffer) : [];
    return move({ [transferableSymbol]: buffers, [valueSymbol]: { result } }) as unknown as Reply;
  } catch (error) {
    return { refusal: (error as Error).message };
  }
}
