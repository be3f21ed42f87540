#!/usr/bin/env node
import { main } from "./program.ts";

const exitCode = await main(process.argv.slice(2));
process.exitCode ??= exitCode;
