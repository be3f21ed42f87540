import { readdir, readFile } from "node:fs/promises";
import type { ListResourcesResult, TextResourceContents } from "@modelcontextprotocol/sdk/types.js";
import { PACKAGE_FOLDER } from "../../service/version.ts";

const SCHEME = "baton://";
const SCHEMA = "schema/flow.schema.json";

/** The paths in the package of the manual's pages, and of the schema of a flow. */
async function paths(): Promise<string[]> {
  const pages = (await readdir(new URL("docs", PACKAGE_FOLDER))).filter((name) => name.endsWith(".md"));
  return [...pages.sort().map((name) => `docs/${name}`), SCHEMA];
}

async function contentAt(path: string): Promise<TextResourceContents> {
  const mimeType = path === SCHEMA ? "application/schema+json" : "text/markdown";
  return { uri: SCHEME + path, mimeType, text: await readFile(new URL(path, PACKAGE_FOLDER), "utf8") };
}

export async function listResources(): Promise<ListResourcesResult> {
  const resources = (await paths()).map(async (name) => {
    const { text, ...content } = await contentAt(name);
    const title = name === SCHEMA ? "The JSON schema of a flow" : /^# (.*)/.exec(text)?.[1];
    return { ...content, name, title, size: Buffer.byteLength(text) };
  });
  return { resources: await Promise.all(resources) };
}

export async function readResource(uri: string): Promise<TextResourceContents | undefined> {
  const path = (await paths()).find((each) => SCHEME + each === uri);
  return path === undefined ? undefined : contentAt(path);
}
