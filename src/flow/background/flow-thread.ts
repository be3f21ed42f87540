import { Refusal } from "../../runtime/refusal.ts";
import { JOBS, type Jobs } from "./jobs.ts";

export type Reply<Result> = { result: Result } | { refusal: string };

export default async function work({ name, given }: { name: keyof Jobs; given: unknown[] }): Promise<Reply<unknown>> {
  try {
    return { result: await Reflect.apply(JOBS[name], undefined, given) };
  } catch (error) {
    if (error instanceof Refusal) return { refusal: error.message };
    throw error;
  }
}
