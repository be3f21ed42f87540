import type { ClientOptions } from "../client.ts";
import { operate } from "../operate.ts";

export function pause(id: string, options: ClientOptions): Promise<number> {
  return operate(id, "pause", {}, options);
}

export function resume(id: string, options: ClientOptions): Promise<number> {
  return operate(id, "resume", {}, options);
}
