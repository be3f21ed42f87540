import { addItems, duration, option, wholeNumber } from "../options.ts";
import { CLIENT, COUNT, SERVER, type Usages } from "./shared.ts";

/** Commands that say who may do what, and show who did. */
export const ACCESS = {
  "namespaces [create|allow-server|deny-server|delete] [name]": [
    "list the namespaces, or make, change or delete one",
    option("--allow-server", "let the new one run commands on the server's own host, and reach its files and services"),
    option("-y, --yes", "delete without asking"),
    ...SERVER,
  ],
  "keys [create|revoke] [name]": [
    "list the keys, or make or revoke one",
    option("--role <role>", "viewer, operator, author, worker or admin; may be repeated", addItems),
    option("--flow <pattern>", "limit it to these flows, as in deploy_*; may be repeated", addItems),
    option("--queue <pattern>", "limit it to these queues; may be repeated", addItems),
    option("--expires <duration>", "how long it lasts (default: until it is revoked)", duration),
    ...CLIENT,
  ],
  "secrets [set|delete] [name]": ["list the secrets' names, or store one from stdin, or delete one", ...CLIENT],
  "settings [set|delete] [name] [value]": ["list the settings that flows read, or store or delete one", ...CLIENT],
  "submissions [show|approve|reject|rejected] [id]": [
    "list the definitions that wait for approval, or read or decide one",
    option("--comment <text>", "a comment, for the audit"),
    option("--overtaken <count>", "approve only if the list still has this count for it", wholeNumber(0)),
    ...CLIENT,
  ],
  audit: [
    "list who did what, newest first",
    option("--by <name>", "only what this key or person did"),
    option("--action <action>", "only this, as in run.cancel, or all of a kind, as in key"),
    option("--target <name>", "only what was done to this flow, key or the like"),
    option("--run <id>", "only what was done to this run"),
    option("--since <time>", "only at or after this time, date or duration ago"),
    COUNT,
    ...CLIENT,
  ],
} satisfies Usages;
