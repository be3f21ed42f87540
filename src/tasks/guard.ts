import { isIP, type Socket } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { readMysqlUrl } from "../store/drivers/mysql/url.ts";
import { readPostgresUrl } from "../store/drivers/postgres/url.ts";
import { anySpellingOf, isRefusedAddress, type Subnet } from "./addresses.ts";
import { resolveHost } from "./lookup.ts";

/** The words that follow "may not", and what to do instead. */
type Use = readonly [what: string, fix: string];

/** A connection to the unspecified address goes to this host too. */
const LOOPBACK: Subnet[] = [
  ["127.0.0.0", 8],
  ["0.0.0.0", 8],
  ["::1", 128],
];
const STORE: Use = ["use the database server that holds Baton's store", "Use another database server"];

/** What is refused both when a definition is saved and when it runs, each with its fix. */
export const HOST_USES = {
  command: ["run commands on the server", 'Give the task an "agent"'],
  copy: ["copy to or from the server", 'Give this side an "agent"'],
  watch: ["watch the server's files", 'Give the trigger an "agent"'],
  variable: ["read the server's variables", "Keep the value in a secret"],
  sqlite: ["use SQLite, which opens the server's files", "Run sqlite3 on an agent"],
  socket: ["use the server's sockets", "Name the database's host in the URL"],
  tlsFile: ["read the server's TLS files", "Leave them out of the URL"],
  sender: ["choose the sender of the server's mail", 'Leave "from" out'],
} as const;

/** The store's database, if it is on a server. */
export interface GuardedStore {
  url: string;
  ask(statement: string): Promise<unknown[]>;
}

/**
 * Keeps the work of one namespace off the server's host. A namespace that is allowed the host has no guard. A client that
 * is given one dials only addresses that it has checked, and uses none of the host's files, variables or credentials.
 */
export class Guard {
  constructor(
    readonly namespace: string,
    private readonly store?: GuardedStore,
  ) {}

  refusal([what, fix]: Use): string {
    const allow = `ask an admin of the server to run "baton namespaces allow-server ${this.namespace}"`;
    return `The namespace ${this.namespace} may not ${what}. ${fix}, or ${allow}.`;
  }

  refuse(use: Use): never {
    throw new Error(this.refusal(use));
  }

  /** For a web address in a definition. An expression after its host leaves the host as it is. */
  urlRefusal(written: string): string | undefined {
    const [origin = ""] = /^https?:\/\/[^/?#{]*(?=[/?#]|$)/i.exec(written) ?? [];
    return URL.canParse(origin) ? this.hostRefusal(new URL(origin).hostname) : undefined;
  }

  /** For a host as it is written, with no look-up. */
  hostRefusal(host: string): string | undefined {
    const bare = host.replace(/^\[|\]$|\.$/g, "").toLowerCase();
    const isOwn = isIP(bare) ? isOwnAddress(bare) : /(^|\.)localhost$/.test(bare) || bare === hostname().toLowerCase();
    return isOwn ? this.ownHost(host) : undefined;
  }

  /** Throws unless each address that `host` has resolved to may be dialed. */
  async check(host: string, port: number, addresses: string[]): Promise<void> {
    if (addresses.some(isOwnAddress)) throw new Error(this.ownHost(host));
    if (addresses.some(isRefusedAddress)) throw new Error(`${host} is a link-local or cloud metadata address`);
    if (addresses.some(anySpellingOf((await this.storeAddresses(port)).map(alone)))) this.refuse(STORE);
  }

  /** Resolves the name once, so that a second answer cannot differ from the one that was checked. */
  async addressesOf(host: string, port: number): Promise<string[]> {
    const addresses = isIP(host) ? [host] : await resolveHost(host);
    await this.check(host, port, addresses);
    return addresses;
  }

  /** Call it before a request is sent. The system lists no interface that is down, but still answers at its address. */
  checkConnected({ localAddress, remoteAddress }: Partial<Socket>): void {
    if (remoteAddress && remoteAddress === localAddress) throw new Error(this.ownHost(remoteAddress));
  }

  /**
   * The store's server may have addresses that nobody has told of, such as a pooler's. So a database of its kind is asked
   * a `question` that no two servers answer alike.
   */
  async checkDatabase(kind: "postgres" | "mysql", question: string, ask: GuardedStore["ask"]): Promise<void> {
    if (!this.store || /^postgres/i.test(this.store.url) !== (kind === "postgres")) return;
    const [own, other] = await Promise.all([this.store.ask(question), ask(question)]);
    if (JSON.stringify(own) === JSON.stringify(other)) this.refuse(STORE);
  }

  private ownHost(host: string): string {
    return this.refusal([`reach ${host}, which is the server's own host`, "Use a service on another host"]);
  }

  private async storeAddresses(port: number): Promise<string[]> {
    if (!this.store) return [];
    const { url } = this.store;
    const places = /^postgres/i.test(url)
      ? readPostgresUrl(url).hosts
      : [readMysqlUrl(url)].map(({ host, port }) => ({ address: host, port }));
    const hosts = places.filter((place) => place.port === port && !place.address.startsWith("/"));
    // The error would name the store's host.
    return (await Promise.all(hosts.map(({ address }) => resolveHost(address).catch(() => [])))).flat();
  }
}

function alone(address: string): Subnet {
  return [address, isIP(address) === 4 ? 32 : 128];
}

/** Interfaces come and go, so they are listed each time. */
function isOwnAddress(address: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((list = []) => list.map((each) => alone(each.address)));
  return anySpellingOf([...LOOPBACK, ...own])(address);
}
