import { option } from "../options.ts";
import { CLIENT, type Usage } from "./shared.ts";

export const IMPORTING: Usage[] = [
  [
    "import [url]",
    "copy a Conductor server's definitions to a Baton server, or turn a crontab into flows",
    [
      option("--dry-run", "change nothing, and say what would be imported"),
      option("--verify", "replay that server's finished runs here, and list the decisions that differ"),
      option("--crontab <file>", "turn this crontab into flows"),
      option("--to <folder>", "where a crontab's flows are written (default: here)"),
      option("--zone <name>", "the time zone of a crontab's host (default: this host's)"),
      ...CLIENT,
    ],
    async () => (await import("../commands/import.ts")).importFrom,
  ],
];
