import { oneOf, portFrom, refuseUrl, splitUrl } from "../url.ts";

const OPTIONS = ["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "allowPublicKeyRetrieval"];
const MODES = ["DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"] as const;

/** With `addresses`, only those are dialed. */
export type MysqlSettings = ReturnType<typeof readMysqlUrl> & { addresses?: string[] };

/** Options have the meaning that MySQL's own clients give them. An unknown one may be asking for TLS, and is refused. */
export function readMysqlUrl(text: string) {
  const { user, password, hosts, database, parameters } = splitUrl(text);
  if (!database) refuseUrl("The URL must name a database, as in mysql://user@host/baton");
  if (hosts.length > 1) refuseUrl("A MySQL URL names one host");
  const given = new Map<string, string>();
  for (const [spelling, value] of parameters) {
    const name = OPTIONS.find((option) => option.toLowerCase() === spelling.toLowerCase().replace(/^ssl[-_]?/, "ssl-"));
    if (!name) refuseUrl(`A MySQL URL has no option "${spelling}". It takes ${OPTIONS.join(", ")}.`);
    given.set(name, value);
  }
  const [authorities, certificate, key] = ["ssl-ca", "ssl-cert", "ssl-key"].map((name) => given.get(name));
  const named = hosts[0]?.host ?? "";
  const socket = given.get("socket")?.replace(/^\((.*)\)$/, "$1") ?? (named.startsWith("/") ? named : undefined);
  const host = (named !== socket && named) || "localhost";
  const usualMode = (authorities ?? certificate) === undefined ? "PREFERRED" : "VERIFY_IDENTITY";
  // Without TLS, MySQL 8 sends a key to encrypt the password with, which anyone on the way could replace.
  const isLocal = socket !== undefined || /^(localhost|::1|127(\.\d+){3})$/.test(host);
  const takesKey = given.get("allowPublicKeyRetrieval")?.toLowerCase() ?? String(isLocal);
  return {
    host,
    port: portFrom(hosts[0]?.port || "3306"),
    socket,
    account: {
      user,
      password,
      database,
      allowPublicKeyRetrieval: oneOf("allowPublicKeyRetrieval", takesKey, ["true", "false"]) === "true",
    },
    tls: {
      mode: oneOf("ssl-mode", given.get("ssl-mode")?.toUpperCase() ?? usualMode, MODES),
      authorities,
      certificate,
      key,
    },
  };
}
