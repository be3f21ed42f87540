import type * as z from "zod";
import { type Access, authorise, type Principal } from "../access/principal.ts";
import type { Needs } from "./needs.ts";
import type { ReadKind } from "./readers/readers.ts";

/** Who may call an operation, what it takes and what it gives. */
export interface Contract<Request = z.ZodType, Answer = z.ZodType> extends Access {
  summary: string;
  /** Whoever takes a request from outside reads it with this. */
  request: Request;
  answer: Answer;
  /** For one that stores nothing, and may take long however little it reads: a reader always answers it. */
  inReader?: ReadKind;
  /** It asks who has polled, which a reader must then be told. */
  readsPolls?: boolean;
}

type Perform<Request, Answer, Parts, Rest extends unknown[]> = (
  parts: Parts,
  caller: Principal,
  request: z.output<Request>,
  ...rest: Rest
) => Promise<z.output<Answer>>;

export type Operation<Request, Answer, Parts = Needs, Rest extends unknown[] = []> = Contract<Request, Answer> &
  Perform<Request, Answer, Parts, Rest>;

/** The caller's role is checked here, however the call came. `perform` checks which flows and queues it reaches. */
export function operation<
  Request extends z.ZodType,
  Answer extends z.ZodType,
  Parts = Needs,
  Rest extends unknown[] = [],
>(
  contract: Contract<Request, Answer>,
  perform: Perform<Request, Answer, Parts, Rest>,
): Operation<Request, Answer, Parts, Rest> {
  const guarded: typeof perform = async (parts, caller, request, ...rest) => {
    authorise(caller, contract);
    return perform(parts, caller, request, ...rest);
  };
  return Object.assign(guarded, contract);
}
