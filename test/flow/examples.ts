import { readFileSync } from "node:fs";

export const MANUAL = readFileSync(new URL("../../docs/flows.md", import.meta.url), "utf8");
export const EXAMPLES = [...MANUAL.matchAll(/^```yaml\n([\s\S]*?)^```/gm)].map(([, text]) => text);
