import { readMysqlUrl } from "../../store/drivers/mysql/url.ts";
import { readPostgresUrl } from "../../store/drivers/postgres/url.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import { type Guard, HOST_USES } from "../guard.ts";

/** Says why a guarded namespace may not use a URL, as far as its text tells. */
export function databaseRefusal(url: string, guard: Guard): string | undefined {
  if (/^sqlite:/i.test(url)) return guard.refusal(HOST_USES.sqlite);
  try {
    return refusalOf(placesIn(url), guard);
  } catch (error) {
    if (error instanceof StoreUnavailable) return error.message;
    throw error;
  }
}

function refusalOf({ hosts, tls, revoked }: ReturnType<typeof placesIn>, guard: Guard): string | undefined {
  const authorities = tls.authorities === "system" ? undefined : tls.authorities;
  if ((authorities ?? tls.certificate ?? tls.key ?? revoked) !== undefined) return guard.refusal(HOST_USES.tlsFile);
  if (hosts.some((host) => host.startsWith("/"))) return guard.refusal(HOST_USES.socket);
  return hosts.map((host) => guard.hostRefusal(host)).find(Boolean);
}

function placesIn(url: string) {
  if (/^postgres/i.test(url)) {
    const { hosts, tls } = readPostgresUrl(url, false);
    return { hosts: hosts.map(({ address }) => address), tls, revoked: tls.revoked };
  }
  const { host, socket, tls } = readMysqlUrl(url);
  // A socket's path may be relative.
  return { hosts: [socket === undefined ? host : "/"], tls };
}
