import * as z from "zod";
import { SECRET_NAME } from "./secrets.ts";

const MAX_SECRET_LENGTH = 64 * 1024;

export const NAME_OF_SECRET = z.string().regex(SECRET_NAME, "A secret's name is up to 100 letters, digits, - and _");
export const VALUE_OF_SECRET = z
  .string()
  .regex(/\S/, "A secret cannot be blank")
  .max(MAX_SECRET_LENGTH, "A secret is up to 64 KiB");
