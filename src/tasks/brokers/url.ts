import { isIP, type TcpNetConnectOpts } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { pinnedTo } from "../../store/drivers/dialing.ts";
import { readAuthorities, readTlsFile } from "../../store/drivers/tls-files.ts";
import { type DatabaseUrl, portFrom, splitUrl } from "../../store/drivers/url.ts";
import { isMetadataName, isRefusedAddress } from "../addresses.ts";
import { type Guard, HOST_USES } from "../guard.ts";
import { resolveHost } from "../lookup.ts";

const TLS_FILES = ["ssl-ca", "ssl-cert", "ssl-key"];
const SECURE = /^(tls|(kafka|nats|amqp|imap|http)s|\w+\+tls):/i;
/** In the URL of an SQS queue. It may hold a slash, which people paste as it is. */
const SECRET_KEY = /(?<=^\s*https?:\/\/[\w-]+:)[^@?]*(?=@)/i;

export interface Host {
  host: string;
  port: number;
}

/** Each part is decoded, and empty if it was left out. */
export interface BrokerUrl {
  isSecure: boolean;
  user: string;
  password: string;
  hosts: [Host, ...Host[]];
  /** Without its first slash. */
  path: string;
  options: Map<string, string>;
}

interface Protocol {
  port: number;
  securePort?: number;
  /** What the URL may have after its `?`, besides the files for TLS. */
  options?: string[];
}

/** Reads no file and looks up no name. Its errors never repeat the password. */
export function readBrokerUrl(text: string, { port, securePort = port, options = [] }: Protocol): BrokerUrl {
  const isSecure = SECURE.test(text.trim());
  const { user, password, hosts, database, parameters } = split(text, isSecure ? securePort : port);
  const [first, ...others] = hosts;
  if (!first || hosts.some(({ host }) => !host)) throw new Error("The URL must name a host");
  const known = [...options, ...TLS_FILES];
  for (const [name] of parameters) {
    // An unknown one may be asking for TLS.
    if (!known.includes(name)) throw new Error(`The URL has no option "${name}". It takes ${known.join(", ")}`);
    if (!isSecure && TLS_FILES.includes(name)) throw new Error(`${name} needs TLS. Add +tls to the URL's scheme`);
  }
  return { isSecure, user, password, hosts: [first, ...others], path: database, options: new Map(parameters) };
}

function split(text: string, usualPort: number): Omit<DatabaseUrl, "hosts"> & { hosts: Host[] } {
  try {
    const escaped = text.replace(SECRET_KEY, (key) => key.replaceAll("/", "%2F"));
    const parts = splitUrl(escaped.replace(/^\s*(\w+)\+tls:/i, "$1:"));
    return {
      ...parts,
      hosts: parts.hosts.map(({ host, port }) => ({ host, port: port ? portFrom(port) : usualPort })),
    };
  } catch {
    throw new Error(
      "The URL must be like scheme://user:password@host:port. Write a #, /, ?, @ or % in its password as %23, %2F, %3F, %40 or %25",
    );
  }
}

/** Says why a guarded namespace may not use a URL, as far as its text tells. */
export function brokerUrlRefusal(url: BrokerUrl, guard: Guard): string | undefined {
  if (namesFiles(url)) return guard.refusal(HOST_USES.tlsFile);
  return url.hosts.map(({ host }) => guard.hostRefusal(host)).find(Boolean);
}

function namesFiles({ options }: BrokerUrl): boolean {
  return [...options].some(([name, value]) => TLS_FILES.includes(name) && `${name}=${value}` !== "ssl-ca=system");
}

/** What `tls.connect` needs to verify `host`, or nothing if the URL does not ask for TLS. */
export function tlsOptions(url: BrokerUrl, host: string, guard: Guard | undefined): ConnectionOptions | undefined {
  if (!url.isSecure) return undefined;
  if (namesFiles(url)) guard?.refuse(HOST_USES.tlsFile);
  const [ca, cert, key] = TLS_FILES.map((name) => url.options.get(name));
  const servername = isIP(host) ? "" : host;
  return { ca: readAuthorities(ca), cert: readTlsFile(cert), key: readTlsFile(key), host, servername };
}

/** Resolves the name once. Dial only what it gives, so that a second answer cannot differ from the one that was checked. */
export async function checkedAddresses({ host, port }: Host, guard: Guard | undefined): Promise<string[]> {
  const addresses = isIP(host) || isMetadataName(host) ? [host] : await resolveHost(host);
  if (isMetadataName(host) || addresses.some(isRefusedAddress))
    throw new Error(`${host} is a link-local or cloud metadata address, which Baton does not reach`);
  await guard?.check(host, port, addresses);
  return addresses;
}

/** For `tls.connect` if the URL is secure, and otherwise for `net.connect`. Call `guard.checkConnected` afterwards. */
export async function socketOptions(
  url: BrokerUrl,
  host: Host,
  guard: Guard | undefined,
): Promise<TcpNetConnectOpts & ConnectionOptions> {
  const tls = tlsOptions(url, host.host, guard);
  return { ...pinnedTo(await checkedAddresses(host, guard)), ...tls, ...host };
}
