import type { z } from "zod";
import { may } from "../../access/principal.ts";
import { type SecretFacts, secretName } from "../../access/secrets.ts";
import { tryParseJson } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { bodyText } from "../../service/http-exchange.ts";
import { deleteSecret, NAME_OF_SECRET, setSecret, VALUE_OF_SECRET } from "../../service/secrets/secrets.ts";
import type { ApiCall, Routes } from "./call.ts";

function read(shape: z.ZodString, text: string): string {
  const problem = shape.safeParse(text).error?.issues[0];
  if (problem) throw new Refusal("invalid", problem.message);
  return text;
}

function nameOf(call: ApiCall): string {
  return read(NAME_OF_SECRET, call.segment("name"));
}

async function all({ conductor: { needs } }: ApiCall): Promise<SecretFacts[]> {
  await needs.catalog.refresh();
  return needs.secrets.list();
}

/** A client looks in the list for the name that it gave. */
async function names(call: ApiCall): Promise<string[]> {
  return (await all(call)).map(({ name, spelling = name }) => spelling);
}

/** It uses undici, or else Node's own `fetch`, from whose other users its way of sending a key tells it. */
function isJavaScriptSdk({ request: { headers } }: ApiCall): boolean {
  return headers["user-agent"] === "undici" || (headers["user-agent"] === "node" && "x-authorization" in headers);
}

/** Each SDK calls its body JSON and writes it in another way, so only its HTTP library's name tells what `\n` means. */
function sentValue({ request }: ApiCall): string {
  const { "content-type": type = "", "user-agent": client = "" } = request.headers;
  const body = bodyText(request);
  // Java's sends the value as it is, and JavaScript's as a JSON string.
  if (!/json/i.test(type) || client.startsWith("okhttp/")) return body;
  // Python's strips the quotes from a JSON string, and with them the value's own last one.
  const requoted = client.startsWith("python-") ? [`"${body}"`, `"${body}""`] : [];
  return [body, ...requoted].map(tryParseJson).find((value) => typeof value === "string") ?? body;
}

export const SECRET_ROUTES: Routes = {
  "GET /secrets": (call) => (call.principal.hasKey && may(call.principal, "define") ? names(call) : []),
  "POST /secrets": names,
  "GET /secrets/:name/exists": async (call) => {
    const wanted = secretName(nameOf(call));
    const exists = (await all(call)).some(({ name }) => name === wanted);
    // The JavaScript SDK takes every answer but null for yes, even false.
    return exists || (isJavaScriptSdk(call) ? null : false);
  },
  "GET /secrets/:name": () => {
    throw new Refusal("forbidden", "Baton gives no secret's value back. A task gets one as ${workflow.secrets.NAME}.");
  },
  "PUT /secrets/:name": async (call) => {
    await setSecret(call.needs, call.principal, { name: nameOf(call), value: read(VALUE_OF_SECRET, sentValue(call)) });
  },
  "DELETE /secrets/:name": async (call) => {
    await deleteSecret(call.needs, call.principal, { name: nameOf(call) });
  },
};
