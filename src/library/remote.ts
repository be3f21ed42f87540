import { hostname } from "node:os";
import { ApiClient } from "../client/client.ts";
import { checkedKey, checkedNamespace } from "../client/http.ts";
import { Redial } from "../client/redial.ts";
import type { RequestOf, Route } from "../client/routes.ts";
import { DEFAULT_LIMITS } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";
import { verified } from "../store/blobs/content.ts";
import { BatonError } from "./errors.ts";
import { sharing } from "./sharing.ts";
import { checkLogger, type Transport } from "./transport.ts";
import type { ConnectOptions } from "./types.ts";

export const PROCESS_NAME = `${hostname()}:${process.pid}`;

/** A worker's requests do not wait out a connection that has gone silent. */
function redialing(client: ApiClient): Transport["ask"] {
  const redial = new Redial();
  const probing = <At extends Route>(waitMs: number | undefined, at: At, request: RequestOf<At>) => ({
    waitMs,
    probe: (signal: AbortSignal) => client.ask(at, request, signal, true),
  });
  function doubtOf(at: Route, request: unknown): ReturnType<typeof probing> | undefined {
    if (at === "POST /v1/work") {
      const poll = request as RequestOf<typeof at>;
      return probing(poll.waitMs, at, { ...poll, count: 0 });
    }
    if (at === "POST /v1/attempts/:id/hold") {
      const hold = request as RequestOf<typeof at>;
      return probing(hold.waitMs, at, { ...hold, waitMs: 0 });
    }
    return at === "POST /v1/attempts/:id/log" ? probing(0, at, request as RequestOf<typeof at>) : undefined;
  }
  return (at, request, signal) => {
    const doubt = doubtOf(at, request);
    if (!doubt) return client.ask(at, request, signal);
    return redial.send((cut, isNewConnection) => client.ask(at, request, cut, isNewConnection), signal, doubt);
  };
}

export async function remoteTransport(options: ConnectOptions | undefined): Promise<Transport> {
  const { url: given, key, namespace, ca, log = console, ...others } = { ...options };
  const [url, [other]] = [String(given), Object.keys(others)];
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw new BatonError("invalid", "Give connect { url, key }, with a url that begins with http:// or https://.");
  if (other)
    throw new BatonError("invalid", `connect has no option "${other}". It has url, key, namespace, ca and log.`);
  checkLogger(log);
  // A variable that is not set is the likeliest mistake, and a key's file ends with a line break.
  const remote = { url: new URL(url), key: checkedKey(String(key ?? "").trim()), ca };
  const client = new ApiClient({ ...remote, namespace: checkedNamespace(namespace) });
  const session = await new ApiClient(remote).ask("GET /v1/session", {}).catch((error: unknown) => {
    if (!(error instanceof Refusal && error.code === "missing")) throw error;
    return undefined;
  });
  if (!Array.isArray(session?.roles)) {
    const place = remote.url.origin + remote.url.pathname;
    throw new BatonError(
      "unavailable",
      `Baton is not at ${place}. Give the address that "baton serve" prints, with no /api or /v1.`,
    );
  }
  if (namespace) await client.ask("GET /v1/session", {});
  return {
    url,
    log,
    limits: DEFAULT_LIMITS,
    workerName: PROCESS_NAME,
    ask: sharing(client, redialing(client)),
    consoleLink: async (signal) => (await client.ask("POST /v1/session/links", {}, signal)).url,
    upload: (source, signal) => client.upload(source, signal),
    download: (id, sha256) => verified(client.download(`/v1/runs/${encodeURIComponent(id)}/files/${sha256}`), sha256),
    downloadUnread: ({ flow, trigger, entry }) =>
      client.download(`/v1/triggers/${encodeURIComponent(flow)}/${encodeURIComponent(trigger)}/missed/${entry}/bytes`),
    async deploy(flows, pruning, signal) {
      const { sendDeploy } = await import("../client/deploy.ts");
      return sendDeploy(client, flows, pruning, signal);
    },
  };
}
