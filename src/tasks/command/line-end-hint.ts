import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import type { Json } from "../../expressions/json.ts";
import { isStoreFile } from "../../store/drivers/open-files.ts";
import { inputText } from "../input-text.ts";

const FIRST_LINE_BYTES = 256;

/** The system looks for `/bin/sh\r`, and the shell then says only that the script was not found. */
export async function lineEndHint(run: string | Json[], cwd: string): Promise<string> {
  const [program = ""] = Array.isArray(run) ? run.map(inputText) : run.trim().split(/\s/);
  const file = resolve(cwd, program);
  const stats = await stat(file).catch(() => undefined);
  if (!stats?.isFile() || isStoreFile(stats)) return "";
  const start = await createReadStream(file, { end: FIRST_LINE_BYTES })
    .toArray()
    .catch(() => []);
  return /^#!.*\r\n/.test(start.join("")) ? `. ${program} has Windows line ends (CRLF): save it with LF` : "";
}
