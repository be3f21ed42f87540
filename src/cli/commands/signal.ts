import type { ClientOptions } from "../client.ts";
import { operate } from "../operate.ts";
import { readJson } from "../options.ts";

export function signal(id: string, name: string, data: string | undefined, options: ClientOptions): Promise<number> {
  return operate(
    id,
    "signal",
    { name, data: readJson("The signal's data", data) },
    options,
    ({ signals }) => signals.includes(name) && `No task waits for "${name}" yet, so it is kept.`,
  );
}
