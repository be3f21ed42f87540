import * as z from "zod";
import type { Limits } from "../../expressions/limits.ts";
import { MAX_COMPANIONS } from "../../triggers/file/versions.ts";
import { FILE_REFERENCE, JSON_VALUE } from "../shapes.ts";

// What an agent and a server say to each other. The agent always asks, and may ask anything twice.
// The two may be of different releases, and each ignores the fields that it does not know. So a field is never removed
// or given another meaning, a new one is optional, and what the other side must not ignore gets a route or executor
// of its own, which an older release refuses.

/** The longest that a server keeps a request waiting. */
export const MAX_WAIT_MS = 10_000;

/** `claims` tells this claim of the attempt from an earlier or later one. */
const CLAIM = z.object({ id: z.string().max(64), claims: z.int() });
const BASE64 = z.string().regex(/^[\w+/=]+$/);
const STOP = z.enum(["asked", "forced"]);

export const ENROLLED = z.object({ name: z.string(), labels: z.record(z.string(), z.string()), key: z.string() });

export const REPORT = z.object({
  instance: z.string().max(64).describe("Made up by the process as it starts"),
  isFirst: z.boolean().describe("It has had no answer yet, and takes over from any other process"),
  host: z.string().max(300),
  version: z.string().max(64).default("0.1.0").describe("Its release, which the first did not tell"),
  slots: z.int().min(1),
  free: z.record(z.string(), z.int().min(0).max(10_000)).describe("By executor, how many more it takes"),
  holding: z
    .array(CLAIM.extend({ stop: STOP.optional(), hasOverrun: z.boolean().optional(), isTimed: z.boolean().optional() }))
    .max(20_000),
  keepsTime: z.boolean().optional().describe("It stops a task at its timeoutMs, and then says hasOverrun"),
  hasFiles: z.boolean().optional().describe("It lays out and keeps the files that a command names"),
  users: z.array(z.string().max(64)).max(1000).optional().describe("It heeds a command's user, and can run as these"),
});

const TASK = CLAIM.extend({ run: z.string(), executor: z.string() });
export const ORDERS = z.object({
  start: z.array(
    TASK.extend({
      input: JSON_VALUE,
      masks: z.array(z.string()).optional().describe("What to mask in the log"),
      secrets: z.array(z.string()).describe("Empty, since an agent of 0.1.0 would mask these in its result too"),
      timeoutMs: z.number().optional(),
      isFenced: z.boolean().optional().describe("It must have stopped by the end of the lease"),
    }),
  ),
  stop: z.array(CLAIM.extend({ stop: STOP })),
  untime: z.array(CLAIM).optional().describe("Their timeoutMs no longer holds, and the server says when to stop"),
  recover: z
    .array(TASK.extend({ handle: JSON_VALUE }))
    .describe("What an earlier process began, and may have left running"),
  watch: z.array(
    z.object({
      trigger: z.string(),
      pattern: z.string(),
      folder: z.string(),
      stableMs: z.number(),
      takesAnyCase: z.boolean().optional(),
      with: z.array(z.string()).optional().describe("The server fires for no file that is offered without these"),
    }),
  ),
  limits: z.custom<Limits>().meta({ type: "object" }),
  waitMs: z.number().describe("How long the next answer may take"),
  sweepMs: z.number().optional().describe("How often to sweep, if the server deletes old runs"),
  sweepMark: z.string().optional().describe("Changes when runs have been deleted whose folders should go now"),
  lease: z
    .object({
      ms: z.number().describe("How long the agent keeps its tasks, counted from when it sent its report"),
      isSole: z.boolean().describe("No other server could take them away, so a 503 renews it too"),
    })
    .optional(),
});

export const BEGIN = CLAIM.extend({ handle: JSON_VALUE });
export const LOG = CLAIM.extend({
  batch: z.int().min(1),
  chunks: z.array(z.object({ stream: z.enum(["stdout", "stderr", "baton"]), text: z.string() })),
});
export const PART = CLAIM.extend({ offset: z.int().min(0), body: BASE64 });
const PARTED = z.object({ key: z.string().max(64), length: z.int() });
export const RESULT = CLAIM.extend({
  outcome: z.object({
    status: z.enum(["succeeded", "failed", "canceled"]),
    output: JSON_VALUE.optional(),
    files: z.record(z.string(), FILE_REFERENCE).optional(),
    error: z.string().max(100_000).optional(),
    cause: z.enum(["lost", "timeout"]).optional(),
    final: z.boolean().optional(),
  }),
  parted: PARTED.optional().describe("The output has gone ahead in parts"),
});
export const PIECE = CLAIM.extend({
  n: z.int().min(0),
  body: BASE64.optional(),
});
/** These two are queries. */
export const KEEP_BLOB = CLAIM.extend({ claims: z.coerce.number().int() });
export const READ_BLOB = KEEP_BLOB.extend({ sha256: z.string().max(64), offset: z.coerce.number().int().min(0) });
const FOUND = z.object({
  path: z.string().max(4096),
  size: z.int().min(0),
  modifiedAt: z.number().min(-1e15).max(1e15),
});
export const FILE = FOUND.extend({
  trigger: z.string().max(64),
  passedOver: z.string().max(10_000).optional().describe("Why it is only to be recorded"),
  companions: z
    .array(FOUND.extend({ changedAt: z.number().optional() }))
    .max(MAX_COMPANIONS)
    .optional(),
});

export const SWEEP_PAGE = 200;
const MARK = z.object({ trigger: z.string().max(64), name: z.string().max(5000), isMissing: z.boolean() });
const PLACE = z.tuple([z.string().regex(/^[\w-]{0,64}$/), z.string().regex(/^[^\0]{0,200}$/)]).optional();
export const SWEEP = z.object({
  folders: z.array(z.string().max(64)).max(SWEEP_PAGE).describe("Runs that have a folder on the agent"),
  files: z.array(MARK).max(SWEEP_PAGE).describe("Those of the last answer that are missing, or are back"),
  after: PLACE.describe("Asks for the files after this place"),
});
export const SWEPT = z.object({
  deleted: z.array(z.string()),
  files: z.array(MARK.extend({ path: z.string() })),
  next: PLACE,
});

export type Sweep = z.output<typeof SWEEP>;
export type Enrolled = z.output<typeof ENROLLED>;
export type Claim = z.output<typeof CLAIM>;
export type Report = z.output<typeof REPORT>;
export type Orders = z.output<typeof ORDERS>;
export type Parted = z.output<typeof PARTED>;
export type Stop = z.output<typeof STOP>;

export function keyOf({ id, claims }: Claim): string {
  return `${id} ${claims}`;
}
