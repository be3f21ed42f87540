import type { IncomingMessage } from "node:http";
import { ADMIN, ANONYMOUS, type Principal } from "../runtime/principal.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Keys } from "./keys.ts";
import { isLoopback } from "./loopback.ts";

export interface Exposure {
  /** The address that the server listens on. */
  host: string;
  /** Where a proxy in front of it is reached. */
  publicUrl?: string;
  /** Lets callers without a key use Conductor's API even though the server is open to others. */
  anonymousConductor?: boolean;
}

/** Decides who is calling, before any route runs. */
export class Access {
  private readonly keys: Keys;
  private readonly listensOnLoopback: boolean;
  private readonly publicUrl: URL | undefined;
  private readonly anonymousConductor: boolean;

  constructor(keys: Keys, { host, publicUrl, anonymousConductor = false }: Exposure) {
    this.keys = keys;
    this.listensOnLoopback = isLoopback(host);
    this.publicUrl = publicUrl === undefined ? undefined : new URL(publicUrl);
    this.anonymousConductor = anonymousConductor;
  }

  /** A web page on another site can reach loopback, directly or by pointing its own name there. */
  refuseForeign({ headers }: IncomingMessage): void {
    const { host = "", origin } = headers;
    if (this.listensOnLoopback && !isLoopback(host.replace(/:\d+$/, "")) && host !== this.publicUrl?.host) {
      throw new Refusal("forbidden", `This server does not answer to the host "${host}". Name it with --public-url.`);
    }
    const isOwnOrigin = origin === `http://${host}` || origin === this.publicUrl?.origin;
    // A browser sends no Origin with an image's GET, and a GET is enough to claim a task.
    if (origin === undefined ? headers["sec-fetch-site"]?.endsWith("-site") : !isOwnOrigin) {
      throw new Refusal("forbidden", "This server takes no requests from pages of other sites.");
    }
  }

  /** `keyless` is whether the route has anything for a caller without a key. */
  identify({ headers }: IncomingMessage, keyless: boolean, nowMs: number): Principal {
    const credential = headers["x-authorization"] || /^Bearer +(.+)/i.exec(headers.authorization ?? "")?.[1];
    if (credential) {
      const verdict = this.keys.check(String(credential), nowMs);
      if (verdict === "valid") return ADMIN;
      throw new Refusal(
        "unauthorized",
        verdict === "expired" ? "The token has expired." : "The key or token is not valid.",
      );
    }
    const isProxied = this.publicUrl || headers["x-forwarded-for"] || headers.forwarded;
    if (keyless && (this.anonymousConductor || (this.listensOnLoopback && !isProxied))) return ANONYMOUS;
    throw new Refusal("unauthorized", "This needs a key. The admin key is in admin.key, in the server's data folder.");
  }
}
