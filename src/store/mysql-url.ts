import { readFileSync } from "node:fs";
import { connect, isIP } from "node:net";
import type { ConnectionOptions } from "mysql2/promise";
import { StoreUnavailable } from "./store.ts";

const OPTIONS = ["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "allowPublicKeyRetrieval"];
const MODES = ["DISABLED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"];

/** Options have the meaning that MySQL's own clients give them. An unknown one is refused, since it may be asking for TLS. */
export function mysqlOptions(url: URL): ConnectionOptions {
  if (url.pathname.length < 2)
    throw new StoreUnavailable("The URL must name a database, as in mysql://user@host/baton");
  const given = new Map<string, string>();
  for (const [spelling, value] of url.searchParams) {
    const name = OPTIONS.find((option) => option.toLowerCase() === spelling.toLowerCase().replace(/^ssl[-_]?/, "ssl-"));
    if (!name) throw new StoreUnavailable(`A MySQL URL has no option "${spelling}". It takes ${OPTIONS.join(", ")}.`);
    given.set(name, value);
  }
  const [ca, cert, key] = ["ssl-ca", "ssl-cert", "ssl-key"].map((name) => {
    const file = given.get(name);
    return file === undefined ? undefined : readFileSync(file, "utf8");
  });
  const mode = given.get("ssl-mode")?.toUpperCase() ?? ((ca ?? cert) === undefined ? "DISABLED" : "VERIFY_IDENTITY");
  if (!MODES.includes(mode)) throw new StoreUnavailable(`ssl-mode must be one of ${MODES.join(", ")}`);

  const address = { uri: url.href.replace(/\?.*/, ""), socketPath: given.get("socket") };
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (mode === "DISABLED") {
    // Without TLS, MySQL 8 sends a key to encrypt the password with, which anyone on the way could replace.
    const isLoopback = /^(localhost|::1|127(\.\d+){3})$/.test(host);
    const allowed = given.get("allowPublicKeyRetrieval") ?? String(isLoopback);
    return { ...address, allowPublicKeyRetrieval: allowed === "true" };
  }
  const verifyIdentity = mode === "VERIFY_IDENTITY";
  return {
    ...address,
    ssl: { ca, cert, key, verifyIdentity, rejectUnauthorized: mode !== "REQUIRED" || ca !== undefined },
    // The driver does not tell TLS an IP address, so Node would check the certificate against "localhost".
    // Its last resort before that is the socket's `_host`.
    ...(verifyIdentity &&
      isIP(host) && {
        stream: () =>
          Object.assign(connect({ host, port: Number(url.port || 3306), noDelay: true, keepAlive: true }), {
            _host: host,
          }),
      }),
  };
}
