import type { CallToolResult, Tool as ListedTool, ToolAnnotations } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod";
import { may, type Principal } from "../../access/principal.ts";
import type { JsonObject } from "../../expressions/json.ts";
import type { FlowNeeds } from "../../flow/dialect.ts";
import { read } from "../../service/request.ts";
import { type Bound, perform } from "../perform.ts";
import { ROUTES } from "../routes/table.ts";
import { changeAnswer, readAnswer } from "./answers.ts";

type At = keyof typeof ROUTES;
type Arguments<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>> & { offset?: number };

/** One request of an assistant. */
export interface Asking {
  parts: FlowNeeds;
  caller: Principal;
  isGone(): boolean;
  /** Logs a fault of Baton's own, and gives what the caller may be told. */
  explain(error: unknown): { message: string };
}

export interface Tool {
  /** The route of its operation, which says who may use it. */
  at: At;
  listed: ListedTool;
  call(asking: Asking, given: JsonObject): Promise<CallToolResult>;
}

interface Declared<Shape extends z.ZodRawShape> {
  name: string;
  description: string;
  at: At;
  /** No other field of the operation's request can be given. */
  takes: Shape;
  /** In place of passing the arguments to the operation as they are. */
  call?(asking: Asking, given: Arguments<Shape>): Promise<CallToolResult>;
}

const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };
/** Whatever moves a run may run any of its tasks. */
export const CHANGES: ToolAnnotations = {
  readOnlyHint: false,
  destructiveHint: true,
  idempotentHint: false,
  openWorldHint: true,
};
const OFFSET = z.int().min(0).optional().describe("Only to go on with an answer that was cut, as that says");

export function isOffered(caller: Principal, at: At): boolean {
  return [ROUTES[at].needs].flat().some((power) => power === "nothing" || power === "public" || may(caller, power));
}

/** Calls a route's operation as the HTTP API does, so a large answer is a reader's `Printed`. */
export function ask({ parts, caller, isGone }: Asking, at: At, request: object): Promise<unknown> {
  const operation: Bound<FlowNeeds> = ROUTES[at];
  // A query's schema reads its numbers from text.
  const fields = Object.entries(request)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [name, at.startsWith("GET") && typeof value === "number" ? String(value) : value]);
  return perform(parts, at, operation, caller, read(operation.request, Object.fromEntries(fields)), isGone);
}

export function readingTool<Shape extends z.ZodRawShape>(declared: Declared<Shape>): Tool {
  return toolOf(declared, { offset: OFFSET }, READS, readAnswer);
}

export function changingTool<Shape extends z.ZodRawShape>(declared: Declared<Shape>): Tool {
  return toolOf(declared, {}, CHANGES, changeAnswer);
}

function toolOf<Shape extends z.ZodRawShape>(
  { name, description, at, takes, call }: Declared<Shape>,
  more: z.ZodRawShape,
  annotations: ToolAnnotations,
  answer: typeof readAnswer,
): Tool {
  const shape = z.strictObject({ ...takes, ...more });
  const { $schema: _, ...schema } = z.toJSONSchema(shape, { io: "input", unrepresentable: "any" });
  return {
    at,
    listed: { name, description, inputSchema: schema as ListedTool["inputSchema"], annotations },
    async call(asking, given) {
      const checked = read(shape, given) as Arguments<Shape>;
      const { offset, ...request } = checked;
      return call ? call(asking, checked) : answer(await ask(asking, at, request), offset);
    },
  };
}
