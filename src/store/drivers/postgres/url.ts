import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { oneOf, portFrom, refuseUrl, splitUrl } from "../url.ts";

/** Each parameter, and the variable that libpq reads when the URL leaves it out. */
const VARIABLES = {
  host: "PGHOST",
  hostaddr: "PGHOSTADDR",
  port: "PGPORT",
  dbname: "PGDATABASE",
  user: "PGUSER",
  password: "PGPASSWORD",
  options: "PGOPTIONS",
  application_name: "PGAPPNAME",
  fallback_application_name: "",
  client_encoding: "",
  connect_timeout: "PGCONNECT_TIMEOUT",
  keepalives: "",
  keepalives_idle: "",
  keepalives_interval: "",
  keepalives_count: "",
  target_session_attrs: "PGTARGETSESSIONATTRS",
  load_balance_hosts: "PGLOADBALANCEHOSTS",
  channel_binding: "PGCHANNELBINDING",
  gssencmode: "PGGSSENCMODE",
  sslmode: "PGSSLMODE",
  sslnegotiation: "PGSSLNEGOTIATION",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslpassword: "",
  sslcrl: "PGSSLCRL",
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  ssl_max_protocol_version: "PGSSLMAXPROTOCOLVERSION",
};
type Name = keyof typeof VARIABLES;
type Given = (name: Name) => string | undefined;

const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
const ROLES = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"] as const;
const TLS_VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"] as const;
/** Where Debian's and Red Hat's builds have their socket, and where all others do. */
const SOCKET_FOLDERS = ["/var/run/postgresql", "/tmp"];

export type Role = (typeof ROLES)[number];
export type PostgresSettings = ReturnType<typeof readPostgresUrl>;

export interface PostgresHost {
  /** What its certificate must name. */
  name: string;
  /** What to connect to: a name, an address, or the folder of a socket. */
  address: string;
  port: number;
}

/** Reads a URL as libpq does, with its variables and default files if it `usesDefaults`. An unknown parameter may be asking for TLS, and is refused. */
export function readPostgresUrl(text: string, usesDefaults = true) {
  const given = parametersOf(text, usesDefaults ? process.env : {});
  const choice = <const Value extends string>(name: Name, values: readonly Value[]): Value | undefined => {
    const value = given(name);
    return value === undefined ? undefined : oneOf(name, value, values);
  };
  const number = (name: Name): number | undefined => {
    const value = given(name);
    if (value === undefined) return undefined;
    return /^\s*[-+]?\d+\s*$/.test(value) ? Number(value) : refuseUrl(`${name} must be a whole number`);
  };
  const file = (name: Name, standard: string): string | undefined =>
    given(name) ?? [join(homedir(), ".postgresql", standard)].find((path) => usesDefaults && existsSync(path));

  // libpq would prefer TLS, and go on in plain text when the certificate fails the check that was asked for.
  const mode = choice("sslmode", SSL_MODES) ?? (given("sslrootcert") ? "verify-full" : "prefer");
  const authorities = file("sslrootcert", "root.crt") ?? (mode === "verify-full" ? "system" : undefined);
  if (authorities === "system" && mode !== "verify-full") refuseUrl("sslrootcert=system needs sslmode=verify-full");
  if (mode === "verify-ca" && !authorities)
    refuseUrl("sslmode=verify-ca needs sslrootcert, the file of your authority");
  const negotiation = choice("sslnegotiation", ["postgres", "direct"]) ?? "postgres";
  if (negotiation === "direct" && SSL_MODES.indexOf(mode) < SSL_MODES.indexOf("require"))
    refuseUrl("sslnegotiation=direct needs sslmode=require, verify-ca or verify-full");
  choice("gssencmode", ["disable", "prefer"]);
  if (!/^(utf-?8|unicode|auto)$/i.test(given("client_encoding") ?? "auto")) refuseUrl("client_encoding must be UTF8");
  // Node sets these two itself: ten probes, a second apart.
  number("keepalives_interval");
  number("keepalives_count");

  const login = {
    user: given("user"),
    password: given("password"),
    database: given("dbname"),
    options: given("options"),
  };
  const certificate = file("sslcert", "postgresql.crt");
  return {
    hosts: hostsOf(given),
    isShuffled: choice("load_balance_hosts", ["disable", "random"]) === "random",
    role: choice("target_session_attrs", ROLES),
    connectSeconds: number("connect_timeout"),
    keepsAlive: number("keepalives") !== 0,
    idleSeconds: number("keepalives_idle"),
    channelBinding: choice("channel_binding", ["disable", "prefer", "require"]) ?? "prefer",
    startup: {
      ...(usesDefaults ? login : withNothingLeftOut(login)),
      application_name: given("application_name") ?? given("fallback_application_name") ?? "baton",
    },
    tls: {
      mode,
      negotiation,
      authorities,
      certificate,
      key: certificate && file("sslkey", "postgresql.key"),
      passphrase: given("sslpassword"),
      revoked: authorities === "system" ? undefined : file("sslcrl", "root.crl"),
      minVersion: choice("ssl_min_protocol_version", TLS_VERSIONS),
      maxVersion: choice("ssl_max_protocol_version", TLS_VERSIONS),
    },
  };
}

/** The driver would fill in what is empty from the same variables, and from `~/.pgpass`. */
function withNothingLeftOut({ user, password = "", database, options }: Record<string, string | undefined>) {
  return {
    user: user ?? refuseUrl("The URL must name a user, as in postgres://user@host/orders"),
    password: () => password,
    database: database ?? user,
    // Some poolers refuse this parameter even if it is blank.
    options: options ?? (process.env.PGOPTIONS && " "),
  };
}

function parametersOf(text: string, env: NodeJS.ProcessEnv): Given {
  const { user, password, hosts, database, parameters } = splitUrl(text);
  const [host, port] = [hosts.map((each) => each.host).join(), hosts.map((each) => each.port).join()];
  const values = new Map(Object.entries({ user, password, host, port, dbname: database }).filter(([, part]) => part));
  for (const [name, value] of parameters) {
    // libpq takes this one spelling of JDBC's.
    if (name === "ssl" && value === "true") values.set("sslmode", "require");
    else if (name === "sslmode") values.set(name, oneOf(name, value, SSL_MODES));
    else if (Object.hasOwn(VARIABLES, name)) values.set(name, value);
    else refuseUrl(`A PostgreSQL URL has no parameter "${name}". It takes ${Object.keys(VARIABLES).join(", ")}.`);
  }
  return (name) => (values.get(name) ?? env[VARIABLES[name]]) || undefined;
}

function hostsOf(given: Given): PostgresHost[] {
  const [names = [], addresses = [], ports = []] = (["host", "hostaddr", "port"] as const).map((name) =>
    given(name)?.split(","),
  );
  const length = Math.max(names.length, addresses.length, 1);
  if ([names, addresses, ports.length > 1 ? ports : []].some((list) => list.length > 0 && list.length !== length))
    refuseUrl("The URL's lists of hosts and ports must be of one length");
  return Array.from({ length }, (_, index) => {
    const port = portFrom((ports[index] ?? ports[0]) || "5432");
    const address =
      addresses[index] ||
      names[index] ||
      SOCKET_FOLDERS.find((folder) => existsSync(join(folder, `.s.PGSQL.${port}`))) ||
      "localhost";
    return { name: names[index] || address, address, port };
  });
}
