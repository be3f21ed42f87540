import type { z } from "zod";
import { oneOf } from "./fields.ts";
import type { TaskResult } from "./requests.ts";

export const resultStatus: z.ZodType<TaskResult["status"]> = oneOf(
  "IN_PROGRESS",
  "FAILED",
  "FAILED_WITH_TERMINAL_ERROR",
  "COMPLETED",
  "CANCELED",
);
