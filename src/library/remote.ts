import { hostname } from "node:os";
import { DEFAULT_LIMITS } from "../expressions/limits.ts";
import { type Call, callRemote, checkedKey } from "../server/calling.ts";
import { BatonError } from "./errors.ts";
import type { Transport } from "./transport.ts";
import type { ConnectOptions, LoadedFlow } from "./types.ts";

export const PROCESS_NAME = `${hostname()}:${process.pid}`;

export async function remoteTransport({ url, key, ca, log = console }: ConnectOptions): Promise<Transport> {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw new BatonError("invalid", 'Give connect a "url" that begins with http:// or https://.');
  // A variable that is not set is the likeliest mistake, and a key's file ends with a line break.
  const remote = { url: new URL(url), key: checkedKey(String(key ?? "").trim()), ca };
  const call = (asked: Call): Promise<unknown> => callRemote(remote, asked);
  await call({ method: "GET", path: "/v1/session" });
  return {
    url,
    log,
    limits: DEFAULT_LIMITS,
    workerName: PROCESS_NAME,
    call,
    async save(flows, signal) {
      const body = JSON.stringify(flows.map(({ folder: _, ...flow }) => flow));
      return (await call({ method: "POST", path: "/v1/flows", body, signal })) as LoadedFlow[];
    },
  };
}
