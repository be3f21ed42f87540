import { createRequire } from "node:module";

// This file lies as deep as the bundle's chunks do, so the path holds in both.
export const VERSION: string = createRequire(import.meta.url)("../../package.json").version;
