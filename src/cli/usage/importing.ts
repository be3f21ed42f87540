import { addItems, option, wholeNumber } from "../options.ts";
import { CLIENT, LIMIT, type Usages } from "./shared.ts";

export const IMPORTING = {
  "import [url]": [
    "copy a Conductor server's definitions to a Baton server, or turn a crontab into flows",
    option("--dry-run", "change nothing, and say what would be imported"),
    option("--allow <feature>", "import what has this unsupported feature; may be repeated", addItems),
    option("--overwrite", "replace definitions that Baton has in another form"),
    option("--verify", "replay that server's finished runs here, and list the decisions that differ"),
    option("-n, --count <number>", "how many runs of each workflow to replay (default: 20)", wholeNumber(1)),
    option("--workflow <name>", "replay only this workflow's runs; may be repeated", addItems),
    option("--id <id>", "replay this run, and search for none; may be repeated", addItems),
    option("--crontab <file>", "turn this crontab into flows"),
    option("--to <folder>", "where a crontab's flows are written (default: here)"),
    option("--zone <name>", "the time zone of a crontab's host (default: this host's)"),
    ...CLIENT,
    LIMIT,
  ],
} satisfies Usages;
