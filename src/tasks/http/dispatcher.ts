import type { Socket } from "node:net";
import { Agent, buildConnector } from "undici";
import { openOwnTunnel } from "./connection.ts";

/** For Baton's own calls with undici. They keep their connections, and heed `HTTPS_PROXY` as the command line does. */
export function ownDispatcher(options?: Agent.Options): Agent {
  const direct = buildConnector({});
  return new Agent({
    ...options,
    connect(target, done) {
      openOwnTunnel(new URL(`${target.protocol}//${target.host}`)).then(
        (tunnel) => (tunnel ? done(null, tunnel as Socket) : direct(target, done)),
        (error) => done(error, null),
      );
    },
  });
}
