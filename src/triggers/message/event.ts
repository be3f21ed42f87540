// Makes a broker's message the event that a flow sees as `trigger.message`.
import { Readable } from "node:stream";
import pLimit from "p-limit";
import { charsetOf, decodeText } from "../../expressions/charset.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { type Limits, overLimit, payloadProblem } from "../../expressions/limits.ts";
import { type Reading, readJson, unlessSyntax } from "../../expressions/read-json.ts";
import { RunHeld } from "../../runtime/background.ts";
import { BODY_BUDGET } from "../../runtime/body-budget.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { Incoming, Message } from "../../tasks/brokers/broker.ts";
import { decompress } from "../../tasks/http/content.ts";
import type { Fire, Server, TriggerEvent } from "../kind.ts";
import type { Place } from "../order.ts";

const SUBJECT = "The message's body";
const MAX_SHOWN_LENGTH = 200;
const [TYPE, ENCODING] = [/^content[-_]?type$/i, /^content[-_]?encoding$/i];
/** A compressed body is not counted at its full size until it has been expanded. */
const expansions = pLimit(8);
const CHARSET = /^(utf|iso|windows|latin)[\w-]*$/i;

/** Resolves once what came of the message is on disk. One that cannot be read is kept with its bytes. */
export async function fireMessage(
  message: Incoming,
  place: Place,
  fire: Fire<never>,
  server: Server,
): Promise<unknown> {
  const { id, chosenId: shown = id, key, headers } = message;
  const factsWith = (body: Json): JsonObject => ({ message: { body, key: key ?? null, headers, id: shown ?? null } });
  const about = { id, subject: shown?.slice(0, MAX_SHOWN_LENGTH), key, place };
  // It must not hold a share of a budget while it waits for an earlier message, which may need that share.
  const inTurn = <T>(work: () => Promise<T>): Promise<T> => place.waitForTurn().then(work);
  const readAndFire = (): Promise<unknown> =>
    BODY_BUDGET.hold(
      (admit) => readBody(message, server.limits, (bytes) => inTurn(() => admit(bytes))),
      (body) => fire({ facts: factsWith(body), ...about }),
    );
  try {
    if (message.unreadable) throw new Error(message.unreadable);
    return await (isCompressed(message) ? inTurn(() => expansions(readAndFire)) : readAndFire());
  } catch (error) {
    if (error instanceof Refusal || error instanceof StoreUnavailable || error instanceof RunHeld) throw error;
    if ((error as Error).name === "AbortError") throw error;
    // Whatever else is wrong with it, as when the database refuses its size, would be wrong each time it came.
    await place.waitForTurn();
    const files = server.newFiles();
    const unread = await files.put(Readable.from([message.body]));
    const refusal = new Refusal("invalid", (error as Error).message);
    return fire({ ...about, facts: factsWith(null), files, unread, refusal });
  }
}

export async function reread(
  body: Buffer,
  facts: JsonObject,
  { limits }: Server,
): Promise<Pick<TriggerEvent, "facts">> {
  const known = facts.message as JsonObject & Pick<Message, "headers">;
  try {
    return { facts: { message: { ...known, body: await readBody({ ...known, body }, limits) } } };
  } catch (error) {
    throw new Refusal("invalid", (error as Error).message);
  }
}

/** JSON if it is that, whatever its label, since many clients label everything as text or as bytes. */
async function readBody(
  message: Pick<Message, "body" | "headers">,
  limits: Limits,
  admit?: Reading["admit"],
): Promise<Json> {
  const [type, encoding] = [headerOf(message, TYPE), headerOf(message, ENCODING)];
  if (message.body.length > limits.payloadBytes) throw new Error(overLimit(SUBJECT, "payloadBytes", limits));
  const bytes = await decompress(message.body, encoding, SUBJECT, limits);
  // AMQP's clients name the charset as the encoding. With any known label, a byte order mark counts.
  const text = decodeText(bytes, SUBJECT, charsetOf(type) ?? (CHARSET.test(encoding) ? encoding : "UTF-8"));
  const body = await readJson(text || "null", SUBJECT, limits, { admit }).catch((error: unknown) => {
    unlessSyntax(error);
    if (/json\s*(;|$)/i.test(type) && !/nd-?json/i.test(type))
      throw new Error(`${SUBJECT} is not JSON: ${(error as Error).message}`);
    return text;
  });
  const problem = payloadProblem(SUBJECT, body, limits);
  if (problem) throw new Error(problem);
  return body;
}

function isCompressed(message: Message): boolean {
  return /gzip|deflate|\bbr\b/i.test(headerOf(message, ENCODING));
}

function headerOf({ headers }: Pick<Message, "headers">, name: RegExp): string {
  return Object.entries(headers).find(([key]) => name.test(key))?.[1] ?? "";
}
