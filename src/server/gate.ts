import { parse as parseCookies } from "cookie";
import type { FastifyRequest } from "fastify";
import { BAD_KEY, type Pass } from "../access/keys.ts";
import { ANONYMOUS, authorise, type Principal } from "../access/principal.ts";
import { Throttle } from "../access/throttle.ts";
import { noNamespace } from "../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE, NAMESPACE_HEADER } from "../engine/namespace.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "../service/needs.ts";
import { isLoopback } from "../tasks/loopback.ts";

type Parts = Pick<Needs, "store" | "clock" | "catalog" | "keys">;

export const SESSION_COOKIE = "baton_session";

const NEEDS_KEY = "This needs a key. The admin key is in admin.key, in the server's data folder.";
const NEEDS_KEY_OR_OPTION =
  "This needs a key. Set CONDUCTOR_AUTH_KEY to any name and CONDUCTOR_AUTH_SECRET to a key, or send it as " +
  "Authorization: Bearer KEY. The admin key is in admin.key, in the server's data folder, and baton run prints its own. " +
  "Or, if everyone who can reach the server is trusted, start it with --anonymous-conductor.";

export interface Exposure {
  /** The address that the server listens on. */
  host: string;
  /** Where a proxy in front of it is reached. */
  publicUrl?: string;
  /** Lets callers without a key use Conductor's API. */
  anonymousConductor?: boolean;
}

export function cookieOf({ headers }: FastifyRequest, name: string): string | undefined {
  return headers.cookie === undefined ? undefined : parseCookies(headers.cookie)[name];
}

export function credentialOf(request: FastifyRequest): string | undefined {
  const { authorization = "", "x-authorization": token } = request.headers;
  return token?.toString() || /^Bearer +(.+)/i.exec(authorization)?.[1] || cookieOf(request, SESSION_COOKIE);
}

/** A link sends no header, so a GET may name it in its query. The route does not see it there. */
function takeNamespace({ headers, method, query }: FastifyRequest): string | undefined {
  const fields = query as { namespace?: string | string[] };
  const inQuery = method === "GET" ? fields.namespace : undefined;
  if (inQuery !== undefined) delete fields.namespace;
  return (headers[NAMESPACE_HEADER] || inQuery || undefined)?.toString();
}

/** Decides who is calling and whether they may, before any route runs. */
export class Gate {
  private readonly throttle: Throttle;
  private readonly listensOnLoopback: boolean;
  private readonly publicUrl: URL | undefined;
  private readonly anonymousConductor: boolean;

  constructor(
    private readonly needs: Parts,
    exposure: Exposure,
    warn: (message: string) => void,
  ) {
    const { host, publicUrl, anonymousConductor = false } = exposure;
    this.throttle = new Throttle(needs.clock, (address) => warn(`${address} keeps sending wrong keys, and is slowed`));
    this.listensOnLoopback = isLoopback(host);
    this.publicUrl = publicUrl === undefined ? undefined : new URL(publicUrl);
    this.anonymousConductor = anonymousConductor;
  }

  /** Where the caller's browser reaches this server. */
  originOf({ protocol, headers }: FastifyRequest): string {
    return this.publicUrl?.origin ?? `${protocol}://${headers.host}`;
  }

  /** Gives a promise only if the answer has to wait. */
  admit(request: FastifyRequest): Principal | Promise<Principal> {
    const { access, isLinkedTo } = request.routeOptions.config;
    this.refuseForeign(request, isLinkedTo === true);
    if (access === "public" || request.is404) return { ...ANONYMOUS, roles: [] };
    const isKeyless = access?.isKeyless;
    const allow = (principal: Principal): Principal => {
      authorise(principal, access ?? { needs: "administer" });
      return principal;
    };

    const [credential, namespace] = [credentialOf(request), takeNamespace(request)];
    if (credential) {
      const enter = (pass: Pass): Principal | Promise<Principal> => {
        const principal = pass.in(namespace);
        return principal ? allow(principal) : this.lookAgain(credential, namespace).then(allow);
      };
      const pass = this.pass(request, credential);
      return pass instanceof Promise ? pass.then(enter) : enter(pass);
    }
    if (!isKeyless || !this.anonymousConductor)
      throw new Refusal("unauthorized", isKeyless ? NEEDS_KEY_OR_OPTION : NEEDS_KEY);
    if ((namespace ?? DEFAULT_NAMESPACE) === DEFAULT_NAMESPACE) return allow(ANONYMOUS);
    throw new Refusal("unauthorized", "Every namespace but default needs a key.");
  }

  /** Another server may have made the namespace just now. Only someone who may use them all learns that there is none. */
  private async lookAgain(credential: string, namespace: string | undefined): Promise<Principal> {
    await this.needs.catalog.refresh();
    const pass = this.needs.keys.pass(credential);
    const [principal, usual] = [pass?.in(namespace), pass?.in()];
    if (principal) return principal;
    if (!usual) throw new Refusal("unauthorized", BAD_KEY);
    if (usual.namespaces === "all") throw noNamespace(String(namespace));
    throw new Refusal("forbidden", `${usual.name} may not use that namespace, only ${usual.namespaces?.join(", ")}.`);
  }

  /** Refuses all but a key, token or session that is good now. */
  pass(request: FastifyRequest, credential: string): Pass | Promise<Pass> {
    const current = (pass: Pass): Pass => {
      if (pass.expiresAt > this.needs.clock.now()) return pass;
      throw new Refusal("unauthorized", "The key, token or sign-in has expired.");
    };
    const look = (): Pass | Promise<Pass> =>
      this.look(request, credential, BAD_KEY, () => this.needs.keys.pass(credential));
    const found = look();
    if (found instanceof Promise) return found.then(current);
    if (!found.isSession || !this.needs.store.isShared) return current(found);
    // It may have ended on another server just now. A key is spared this read, since workers would pay for it.
    return this.needs.catalog.refresh().then(look).then(current);
  }

  /** Every secret that a caller presents is looked up through this, so that guessing is slow. `find` reads the catalog. */
  look<T>({ socket }: FastifyRequest, secret: string, otherwise: string, find: () => T | undefined): T | Promise<T> {
    const address = socket.remoteAddress ?? "";
    const accept = (found: T | undefined): T => {
      this.throttle[found ? "passed" : "failed"](address, secret);
      if (!found) throw new Refusal("unauthorized", otherwise);
      return found;
    };
    const pause = this.throttle.pause(address, secret);
    const found = pause ? undefined : find();
    if (found) return accept(found);
    // Another server may have made it just now.
    return Promise.resolve(pause)
      .then(() => this.needs.catalog.refresh())
      .then(() => accept(find()));
  }

  /** A web page on another site can reach loopback, directly or by pointing its own name there. */
  private refuseForeign({ headers, protocol }: FastifyRequest, isLinkedTo: boolean): void {
    const { host = "", origin } = headers;
    if (this.listensOnLoopback && !isLoopback(host.replace(/:\d+$/, "")) && host !== this.publicUrl?.host) {
      throw new Refusal("forbidden", `This server does not answer to the host "${host}". Name it with --public-url.`);
    }
    if (isLinkedTo && headers["sec-fetch-dest"] === "document") return;
    const isOwnOrigin = origin === `${protocol}://${host}` || origin === this.publicUrl?.origin;
    // A browser sends no Origin with an image's GET, and a GET is enough to claim a task.
    if (origin === undefined ? headers["sec-fetch-site"]?.endsWith("-site") : !isOwnOrigin) {
      throw new Refusal(
        "forbidden",
        "This server takes no requests from pages of other sites. Behind a proxy, name its address with --public-url.",
      );
    }
  }
}
