import { BlockList, isIP } from "node:net";
import { isLoopback } from "../loopback.ts";

/** Gives the proxy that a request goes through, if any. */
export type ProxyChoice = (target: URL) => HttpProxy | undefined;

export interface HttpProxy {
  url: URL;
  /** The variable that named it. */
  variable: string;
}

/** curl's default for a proxy that is reached without TLS. */
const DEFAULT_PORT = "1080";

/** Reads the variables as curl does. Unlike curl it takes `HTTP_PROXY` too, which is unsafe only in a CGI program. */
export function proxyFor(target: URL, env: NodeJS.ProcessEnv = process.env): HttpProxy | undefined {
  const firstSet = (...names: string[]): string | undefined =>
    names.flatMap((name) => [name, name.toUpperCase()]).find((name) => env[name]);
  const variable = firstSet(`${target.protocol.slice(0, -1)}_proxy`, "all_proxy");
  const exempt = (env[firstSet("no_proxy") ?? "no_proxy"] ?? "").toLowerCase().split(/[\s,]+/);
  if (!variable || exempt.some((entry) => covers(entry, target))) return undefined;
  const url = readProxy(env[variable]?.trim() ?? "");
  // To a proxy on another host, "localhost" is that host.
  if (isLoopback(target.hostname) && !(url && isLoopback(url.hostname))) return undefined;
  if (url) return { url, variable };
  throw new Error(`${variable} must name an http:// or https:// proxy. To go without one, put the host in NO_PROXY`);
}

/** For Baton's own calls, which carry keys: only through a tunnel, into which the proxy cannot see. */
export function tunnelFor(target: URL): HttpProxy | undefined {
  return target.protocol === "https:" && !isLoopback(target.hostname) ? proxyFor(target) : undefined;
}

export function withoutLogin(proxy: HttpProxy | undefined): HttpProxy | undefined {
  return proxy && { ...proxy, url: new URL(proxy.url.origin) };
}

export function bareHost({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

export function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === "https:" ? 443 : 80));
}

function readProxy(text: string): URL | undefined {
  const whole = text.includes("://") ? text : `http://${text}`;
  if (!/^https?:/i.test(whole) || !URL.canParse(whole)) return undefined;
  const url = new URL(whole);
  if (url.protocol === "http:" && !url.port && !/:80\/?$/.test(whole)) url.port = DEFAULT_PORT;
  return url;
}

/** An entry is `*`, a domain with all below it, an address or a range. Other programs also allow a port, and `*.`. */
function covers(entry: string, target: URL): boolean {
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(target)) return false;
  if (name === "*") return true;
  const host = bareHost(target).replace(/\.$/, "");
  if (!isIP(host)) return name !== "" && `.${host}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, "")}`);
  const [family, width] = isIP(host) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, address = "", prefix = width] = /^\[?([^\]/]+)\]?(?:\/(\d+))?$/.exec(name) ?? [];
  if (isIP(address) !== isIP(host) || Number(prefix) > width) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(prefix), family);
  return range.check(host, family);
}
