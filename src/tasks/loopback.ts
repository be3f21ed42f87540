import { isIPv4 } from "node:net";

/** By its name alone. What another name resolves to is up to whoever owns it. */
export function isLoopback(host: string): boolean {
  return /^(localhost|::1|\[::1\])$/i.test(host) || (isIPv4(host) && host.startsWith("127."));
}
