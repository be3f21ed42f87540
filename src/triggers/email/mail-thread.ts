import { readHead, readMail } from "./parse.ts";

const JOBS = { readHead, readMail };

export type Jobs = typeof JOBS;
export type Reply = { result: unknown } | { refusal: string };

export default async function work({ name, given }: { name: keyof Jobs; given: unknown[] }): Promise<Reply> {
  try {
    return { result: await Reflect.apply(JOBS[name], undefined, given) };
  } catch (error) {
    return { refusal: (error as Error).message };
  }
}
