import { nonEmpty, option } from "../options.ts";
import { ANONYMOUS, db, LIMIT, MAIL, MODULES, port, STARTING, type Usages } from "./shared.ts";

/** Commands that need no server. */
export const LOCAL = {
  "init [name]": ["write a starter flow and its test"],
  "run <file>": [
    "run a flow here and now, with no server",
    ...STARTING,
    option("--fired <json>", 'members of trigger in expressions, as in {"body": {"ref": "main"}}'),
    port("also serve workers on this port"),
    ANONYMOUS,
    MODULES,
    db("keep the run in this store"),
    option(
      "--secrets-key <file>",
      "encrypts what holds a secret in that store (default on SQLite: secrets.key beside it)",
    ),
    option("--save-files <folder>", "write the files that its tasks kept to this folder", nonEmpty),
    ...MAIL,
    LIMIT,
  ],
  "check <files...>": ["find the mistakes in flows, or in a folder's", LIMIT],
  "graph <file>": ["print a flow's graph as Mermaid", LIMIT],
  "test <files...>": ["play the cases in *.test.yaml files or folders, with mocks on a virtual clock", LIMIT],
  "types <files...>": [
    "print TypeScript types for the names, inputs, outputs and queues of flows, or of a folder's",
    option("--recursive", "also take the flows in a folder's subfolders"),
    LIMIT,
  ],
  "completion <bash|zsh|fish>": ["print a script that completes commands in a shell"],
} satisfies Usages;
