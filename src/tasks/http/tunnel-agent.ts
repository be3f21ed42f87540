import { Agent, type RequestOptions } from "node:https";
import { isIPv6 } from "node:net";
import type { Duplex } from "node:stream";
import { openOwnTunnel } from "./connection.ts";

/** As long as Node's own agent keeps an idle connection. */
const IDLE_MS = 5000;

/** For Baton's own calls with `node:https` to a host that is behind a proxy. */
export const tunnelAgent: Agent = Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MS }), {
  createConnection({ host, port, ca }: RequestOptions, done: (error: Error | null, tunnel?: Duplex) => void): void {
    const url = new URL(`https://${isIPv6(host ?? "") ? `[${host}]` : host}:${port}`);
    openOwnTunnel(url, ca as string | Buffer | undefined).then((tunnel) => done(null, tunnel), done);
  },
});
