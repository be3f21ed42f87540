import { option } from "../options.ts";
import { ANONYMOUS, db, LIMIT, MAIL, port, STARTING, type Usage } from "./shared.ts";

/** Commands that need no server. */
export const LOCAL: Usage[] = [
  ["init [name]", "write a starter flow and its test", [], async () => (await import("../commands/init.ts")).init],
  [
    "run <file>",
    "run a flow here and now, with no server",
    [
      ...STARTING,
      port("also serve workers on this port"),
      ANONYMOUS,
      db("keep the run in this store"),
      option(
        "--secrets-key <file>",
        "encrypts what holds a secret in that store (default on SQLite: secrets.key beside it)",
      ),
      ...MAIL,
      LIMIT,
    ],
    async () => (await import("../commands/run.ts")).run,
  ],
  [
    "check <files...>",
    "find the mistakes in flows, or in a folder's",
    [LIMIT],
    async () => (await import("../commands/check.ts")).check,
  ],
  [
    "graph <file>",
    "print a flow's graph as Mermaid",
    [LIMIT],
    async () => (await import("../commands/graph.ts")).graph,
  ],
  [
    "test <files...>",
    "play the cases in *.test.yaml files or folders, with mocks on a virtual clock",
    [LIMIT],
    async () => (await import("../commands/test.ts")).test,
  ],
  [
    "completion <bash|zsh|fish>",
    "print a script that completes commands in a shell",
    [],
    async () => (await import("../commands/completion.ts")).completion,
  ],
];
