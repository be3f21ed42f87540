import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import fastifyStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";

/** The console finds its own way below each. Those of a namespace are below `/ns/NAME`. */
const PAGES = [
  "runs",
  "flows",
  "designer",
  "queues",
  "agents",
  "approvals",
  "keys",
  "secrets",
  "settings",
  "audit",
  "sign-in",
  "namespaces",
  "ns",
];
const NONCE_MARK = "STYLE_NONCE";

/** Only the editor writes styles into the page, and it is given the nonce. Nothing may write scripts or markup. */
function policy(nonce: string): string {
  return [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; ");
}

/** The console's own files, which hold no data and so need no key. */
export async function consoleFiles(app: FastifyInstance): Promise<void> {
  const page = createRequire(import.meta.url).resolve("#console");
  const html = await readFile(page, "utf8");
  // Their names have a hash of their content.
  await app.register(fastifyStatic, {
    root: `${dirname(page)}/assets`,
    serve: false,
    preCompressed: true,
    immutable: true,
    maxAge: "1y",
  });
  app.addHook("onRequest", async (_request, reply) => void reply.header("x-content-type-options", "nosniff"));

  app.get<{ Params: { name: string } }>("/assets/:name", { config: { access: "public" } }, ({ params }, reply) =>
    reply.sendFile(params.name),
  );
  for (const path of ["/", ...PAGES.flatMap((name) => [`/${name}`, `/${name}/*`])]) {
    app.get(path, { config: { access: "public", isLinkedTo: true } }, (_request, reply) => {
      const nonce = randomBytes(16).toString("base64");
      const headers = {
        "content-security-policy": policy(nonce),
        "cache-control": "no-store",
        "referrer-policy": "same-origin",
      };
      return reply.headers(headers).type("text/html; charset=utf-8").send(html.replaceAll(NONCE_MARK, nonce));
    });
  }
}
