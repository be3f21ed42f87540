import { createRequire } from "node:module";

// This file lies as deep as the bundle's chunks do, so the path holds in both.
export const PACKAGE_FOLDER = new URL("../../", import.meta.url);
const manifest = createRequire(PACKAGE_FOLDER)("./package.json");

export const VERSION: string = manifest.version;
export const NODE_RANGE: string = manifest.engines.node;
