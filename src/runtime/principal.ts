import type { RunHead } from "../engine/run.ts";

/** Who is calling. */
export interface Principal {
  readonly name: string;
  readonly hasKey: boolean;
}

export const ADMIN: Principal = { name: "admin", hasKey: true };
export const ANONYMOUS: Principal = { name: "anonymous", hasKey: false };

export function maySee(principal: Principal, run: Pick<RunHead, "guarded">): boolean {
  return principal.hasKey || !run.guarded;
}
