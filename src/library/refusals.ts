import { Refusal } from "../runtime/refusal.ts";
import { BlobError } from "../store/blobs/content.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { BatonError, InvalidFlowError } from "./errors.ts";
import type { Problem } from "./types.ts";

const BLOB_CODES = {
  missing: "missing",
  "too large": "invalid",
  damaged: "unavailable",
  bucket: "unavailable",
} as const;

/** Turns the errors that Baton expects into those that the package declares. */
export function rethrow(error: unknown): never {
  if (error instanceof StoreUnavailable) throw new BatonError("unavailable", error.message);
  if (error instanceof BlobError) throw new BatonError(BLOB_CODES[error.kind], error.message);
  if (!(error instanceof Refusal)) throw error;
  const { problems } = error as { problems?: Problem[] };
  throw problems?.length ? new InvalidFlowError(error.message, problems) : new BatonError(error.code, error.message);
}

/** Whether the same call may work later. */
export function isPassing(error: unknown): boolean {
  return error instanceof BatonError && (error.code === "unavailable" || error.code === "throttled");
}
