#!/usr/bin/env node
import { EXIT } from "./exit.ts";

// Not static imports, which the bundle would load in an order of its own.
await import("../library/check-node.ts").catch(({ message }: Error) => {
  console.error(message);
  process.exit(EXIT.invalid);
});
const { main } = await import("./program.ts");

const exitCode = await main(process.argv.slice(2));
process.exitCode ??= exitCode;
