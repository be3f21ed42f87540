import * as z from "zod";
import type { Diagram } from "../../../catalog/diagram.ts";
import { ATTEMPT, RUN_SUMMARY } from "../run-json.ts";

const OFFSET = z.int().describe("Milliseconds after the picture's originMs");
const EDGE = z.int().optional();
const FLAG = z.literal(true).optional();

/** An attempt without its payloads, and without the fields that it has no use for. */
const ROW = z.object({
  n: z.int().describe("Counts the run's attempts from 1"),
  node: z.int().describe("An index into the diagram's nodes, or -1"),
  name: z.string().optional().describe("Where it is not the node's"),
  status: ATTEMPT.shape.status,
  made: OFFSET,
  began: OFFSET.optional(),
  ended: OFFSET.optional(),
  via: EDGE.describe("The index of the edge that its token came by"),
  out: EDGE.describe("The index of the edge by which its token went into a join"),
  item: z.int().optional().describe("Its index in the nearest each, or its round in a DO_WHILE"),
  value: z.string().optional().describe("How that item begins"),
  replaces: z.int().optional().describe("The try that it took the place of"),
  gaps: z
    .array(z.object({ status: ATTEMPT.shape.status, from: OFFSET, to: OFFSET }))
    .optional()
    .describe("Each time that it had ended and a retry opened it again"),
  items: ATTEMPT.shape.items.unwrap().optional(),
  retries: z.int().optional(),
  child: z.string().optional(),
  holds: FLAG.describe("Its token is still here"),
  retried: FLAG.describe("Another try has taken its place"),
  handled: FLAG,
  undone: FLAG,
  keptFrom: z.int().optional().describe("The earlier attempt whose result it took"),
  lost: FLAG,
  asks: FLAG.describe("It is an approval that waits"),
  part: FLAG.describe("It is inside another attempt of the same node, as half of a copy is"),
});

export const PICTURE_CHANGE = z.object({
  start: z
    .object({ diagram: z.custom<Diagram>().meta({ type: "object" }), originMs: z.int() })
    .optional()
    .describe("All that came before this event is void"),
  run: RUN_SUMMARY.omit({ input: true, output: true }).extend({
    dialect: z.string(),
    startedBy: z.string().nullable(),
    revision: z.int().describe("Goes up with each change"),
    logCount: z.int(),
  }),
  rows: z.array(ROW).describe("The attempts that are new or have changed"),
  gone: z.array(z.int()).describe("The attempts that were deleted"),
  more: z.boolean().describe("The next event has more of the same change"),
});

export type Row = z.output<typeof ROW>;
export type PictureChange = z.output<typeof PICTURE_CHANGE>;
