import { createRequire } from "node:module";

// This file lies as deep as the bundle's chunks do, so the path holds in both.
const manifest = createRequire(import.meta.url)("../../package.json");

export const VERSION: string = manifest.version;
export const NODE_RANGE: string = manifest.engines.node;
