import type { Option } from "commander";
import { DEFAULT_LIMITS } from "../../expressions/limits.ts";
import {
  addInput,
  addItems,
  addLimits,
  addPair,
  DEFAULT_DATA,
  nonEmpty,
  option,
  webUrl,
  wholeNumber,
  withoutVariable,
} from "../options.ts";

/** By each command's name and arguments, what it does and its options. */
export type Usages = Record<string, [description: string, ...options: Option[]]>;

export const LIMIT = option("--limit <name=value>", "change a limit; may be repeated", addLimits).default(
  DEFAULT_LIMITS,
  "see the manual",
);
export const STARTING = [
  option("--trigger <name>", "the trigger to fire, if not the one manual trigger"),
  option("--input <name=value>", "give an input; may be repeated", addInput),
  option(
    "--input-file <file>",
    "take the inputs from a JSON or YAML file, or with - from stdin; NAME=PATH gives a file as that input",
    (file, files: string[] = []) => [...files, nonEmpty(file)],
  ),
  option("-y, --yes", "start without asking, even if the trigger has confirm: true"),
];
export const MAIL = [
  option("--smtp-url <url>", "the server that mail goes through, as smtp://user:password@host:587"),
  option("--mail-from <address>", "the sender of mail"),
];
export const ANONYMOUS = option(
  "--anonymous-conductor",
  "let anyone who reaches the port use Conductor's API without a key",
);
export const MODULES = option(
  "--conductor-modules <types>",
  "run these of Conductor's tasks in place of workers: KAFKA_PUBLISH, JDBC, MCP",
  addItems,
);
export const CA = option("--ca <file>", "trust this certificate for an https:// server");
export const SERVER = [
  option("--server <url>", "the server (default: the one that uses the data folder)", webUrl),
  option("--data <folder>", `where to find the key, if not in BATON_KEY (default: ${DEFAULT_DATA})`),
  CA,
];
export const CLIENT = [
  ...SERVER,
  option("--namespace <name>", "the namespace (default: the key's only one, or else default)"),
];
export const FILTER = [
  option("--flow <name>", "only runs of this flow"),
  option("--status <status>", "only runs with this status"),
  option("--before-version <number>", "only runs with an older version than this", wholeNumber(1)),
  option("--trigger <name>", "only runs that this trigger started"),
  option("--since <time>", "only runs started at or after this time, date or duration ago"),
  option("--until <time>", "only runs started before it"),
  option("--ended-since <time>", "only runs that ended at or after it"),
  option("--ended-until <time>", "only runs that ended before it"),
  option("--input <name=value>", "only runs with this input; may be repeated", addInput),
  withoutVariable(option("--label <name=value>", "only runs with this label; may be repeated", addPair)),
  option("--text <text>", "only runs with this text or name=value in their input, output or correlation id"),
  option("--acknowledged <true|false>", "only failed runs that have been acknowledged, or that have not"),
];
export const ITEM = option("--item <index>", "which item, for a task in an each", wholeNumber(0));
export const COUNT = option("-n, --count <number>", "how many at most", wholeNumber(1)).default(100);
export const JSON_OUTPUT = option("--json", "print one JSON document on stdout, and nothing else");
export const port = (description: string) => option("--port <port>", description, wholeNumber(0, 65_535));
export const db = (description: string) => option("--db <file-or-url>", description, nonEmpty);
