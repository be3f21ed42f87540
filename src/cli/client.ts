import { readFileSync } from "node:fs";
import { ApiClient } from "../client/client.ts";
import { checkedKey, checkedNamespace } from "../client/http.ts";
import { Refusal } from "../runtime/refusal.ts";
import { dataPaths } from "../server/data-folder.ts";
import { isLoopback } from "../tasks/loopback.ts";
import { DEFAULT_DATA, DEFAULT_PORT } from "./options.ts";

export interface ClientOptions {
  /** A file with the certificate that the server's is checked against. */
  ca?: string;
  server?: string;
  data?: string;
  namespace?: string;
  json?: boolean;
}

/** Which server to call, and with which key. */
export function findServer({ server, data }: ClientOptions, givenKey: string | undefined): { url: URL; key: string } {
  const paths = dataPaths(data ?? DEFAULT_DATA);
  const url = new URL(server ?? readIfThere(paths.url) ?? `http://127.0.0.1:${DEFAULT_PORT}`);
  // A mistyped or hostile --server must not be handed the key that happens to lie in this folder.
  const isElsewhere = server !== undefined && data === undefined && !isLoopback(url.hostname);
  const key = givenKey?.trim() ?? (isElsewhere ? undefined : readIfThere(paths.key));
  if (key !== undefined) return { url, key: checkedKey(key) };
  const lack = isElsewhere
    ? `${url.origin} needs a key.`
    : `There is no key in ${paths.key}. Is "baton serve" running?`;
  throw new Refusal("unauthorized", `${lack} Set BATON_KEY, or name the server's folder with --data.`);
}

function readIfThere(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8").trim() || undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/** Calls the server that the options and the data folder name. */
export class Client extends ApiClient {
  constructor(options: ClientOptions, givenKey: string | undefined = process.env.BATON_KEY) {
    const ca = options.ca === undefined ? undefined : readFileSync(options.ca);
    super({ ca, namespace: checkedNamespace(options.namespace), ...findServer(options, givenKey) });
  }
}
