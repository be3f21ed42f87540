import {
  addItems,
  addLabels,
  DEFAULT_DATA,
  DEFAULT_PORT,
  duration,
  lease,
  nonEmpty,
  option,
  webUrl,
  wholeNumber,
} from "../options.ts";
import { ANONYMOUS, CA, CLIENT, db, LIMIT, MAIL, MODULES, port, SERVER, type Usages } from "./shared.ts";

const DATA = option("--data <folder>", "holds the store and admin.key", nonEmpty).default(DEFAULT_DATA);
const LABEL = option("--label <name=value>", "a label that tasks pick agents by; may be repeated", addLabels);
const DRAIN = option("--drain <duration>", "how long running tasks get to end when it stops", duration).default(
  20_000,
  "20s",
);

/** Commands that run and keep a server and its agents. */
export const HOSTING = {
  serve: [
    "run the server",
    port("the port; 0 takes a free one").default(DEFAULT_PORT),
    option("--host <address>", "the address to listen on", nonEmpty).default("127.0.0.1"),
    DATA,
    db("a SQLite file, or a postgres:// or mysql:// URL (default: baton.db in the data folder)"),
    option("--blobs <url>", "keep files in s3://BUCKET/PREFIX (default: in the database)", nonEmpty),
    option("--retention <duration>", "delete runs this long after their end (default: keep them)", duration),
    DRAIN,
    option("--agent-lease <duration>", "how long an agent may be silent before its tasks count as lost", lease).default(
      60_000,
      "1m",
    ),
    option("--flows <folder>", "load the flows in a folder, and follow edits", nonEmpty),
    option("--recursive", "also load the flows in its subfolders"),
    option("--public-url <url>", "where a proxy in front of the server is reached", webUrl),
    ANONYMOUS,
    MODULES,
    option(
      "--secrets-key <file>",
      "encrypts secrets, and data that holds one (default on SQLite: secrets.key in the data folder)",
    ),
    option("--old-secrets-key <file>", "the key that --secrets-key replaces; needed for one start"),
    option("--tls-cert <file>", "serve HTTPS with this PEM certificate, followed by its chain"),
    option("--tls-key <file>", "the certificate's key"),
    option("--approve-definitions", "run a new version only once someone else has approved it"),
    option("--audit-retention <duration>", "delete audit entries at this age (default: keep them)", duration),
    option("--oidc-issuer <url>", "sign people in through this OpenID Connect provider", webUrl),
    option("--oidc-client-id <id>", "Baton's id there; its secret goes in BATON_OIDC_CLIENT_SECRET"),
    option(
      "--oidc-role <who=role>",
      "give a group or a mail address a ROLE or NAMESPACE/ROLE; may be repeated",
      addItems,
    ),
    option("--oidc-groups-claim <name>", "the claim that lists a person's groups").default("groups"),
    option("--oidc-scope <scopes>", "what to ask the provider for").default("openid email profile"),
    ...MAIL,
    LIMIT,
  ],
  agent: [
    "run a server's commands on this host",
    option("--server <url>", "the server", webUrl).makeOptionMandatory(),
    option("--token <token>", "enrols it, at the first start"),
    option("--name <name>", "its name (default: the token's, or the host's)"),
    LABEL,
    option("--slots <count>", "how many commands it runs at once", wholeNumber(1, 10_000)).default(32),
    option("--allow-user <name>", "a user that commands may run as; may be repeated", addItems),
    option("--data <folder>", "holds its key, and a folder for each run", nonEmpty).default(".baton-agent"),
    DRAIN,
    CA,
  ],
  "agents [token|label|share|remove] [name]": [
    "list the agents, make a token that enrols one, or label, share or remove one",
    LABEL,
    option("--expires <duration>", "how long the token lasts (default: 1h)", duration),
    ...SERVER,
    option(
      "--namespace <name>",
      "the namespace; repeat it with token or share for an agent that serves several",
      addItems,
    ),
  ],
  console: ["print a link that signs a browser in to the console, once", ...CLIENT],
  mcp: ["let an assistant operate a server, with MCP on stdin and stdout", ...CLIENT],
  "backup <file>": [
    "copy a SQLite store, also while a server uses it",
    DATA,
    db("the SQLite file (default: baton.db in the data folder)"),
  ],
  "restore <file>": [
    "put a backup in the place of a store that no server is using",
    DATA,
    db("the store that it replaces (default: baton.db in the data folder)"),
  ],
} satisfies Usages;
