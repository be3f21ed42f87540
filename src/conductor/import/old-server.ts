import { request } from "undici";
import { charsetOf, decodeText, escapedText, NotText } from "../../expressions/charset.ts";
import { isObject, type Json, member, stringifyJson, tryParseJson } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { ownDispatcher } from "../../tasks/http/dispatcher.ts";
import { javaText } from "../paths/java-text.ts";

const SILENCE_MS = 60_000;
/** An answer that trickles or never ends is given up at one of these. */
const ANSWER_MS = 10 * 60_000;
const ANSWER_MIB = 128;
const MAX_QUOTED_LENGTH = 200;
const BATON_KEY = /^\s*baton_[\w-]{43}\s*$/;

type Reply = { status: number; text: string; location: string | undefined };

/** The Conductor that is being left. It is sent only GETs and, if it asks for a key, a request for a token. */
export class OldServer {
  /** Ends in `/api`, and has no password. */
  readonly url: string;
  private readonly headers: Record<string, string> = { accept: "application/json", "user-agent": "baton-import" };
  private readonly dispatcher = ownDispatcher({
    headersTimeout: SILENCE_MS,
    bodyTimeout: SILENCE_MS,
    maxResponseSize: ANSWER_MIB * 2 ** 20,
  });

  constructor(
    given: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    if (!/^https?:\/\//i.test(given) || !URL.canParse(given))
      throw new Refusal("invalid", "Give Conductor's URL, beginning with http:// or https://.");
    const { origin, pathname, username, password } = new URL(given);
    this.url = `${origin}${pathname.replace(/(\/api)?\/*$/, "")}/api`;
    if (username) this.headers.authorization = `Basic ${btoa(unescape(`${username}:${password}`))}`;
  }

  /** Undefined for a 404. */
  async get(path: string, query?: Record<string, string>): Promise<Json | undefined> {
    const target = query ? `${path}?${new URLSearchParams(query)}` : path;
    let reply = await this.exchange(target);
    if (reply.status === 401 || reply.status === 403) {
      await this.signIn(path, reply);
      reply = await this.exchange(target);
    }
    return reply.status === 404 ? undefined : this.read(path, reply);
  }

  /** Undefined for a 404. */
  async list(path: string): Promise<Json[] | undefined> {
    const found = await this.get(path);
    if (found === undefined || Array.isArray(found)) return found;
    throw this.stranger(path, "did not give a list");
  }

  /** For what every Conductor has. */
  async demandList(path: string): Promise<Json[]> {
    const found = await this.list(path);
    if (!found) throw this.stranger(path, "answered 404");
    return found;
  }

  private async signIn(path: string, { status }: Reply): Promise<void> {
    const { CONDUCTOR_AUTH_KEY: keyId, CONDUCTOR_AUTH_SECRET: keySecret } = this.env;
    // Workers that have moved keep Baton's key in the same variable.
    if (!keyId || !keySecret || BATON_KEY.test(keySecret))
      throw new Refusal(
        "unauthorized",
        `${this.url}${path} answered ${status}. Set CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET to that server's key. A key of Baton's is never sent there.`,
      );
    delete this.headers["x-authorization"];
    const token = member(this.read("/token", await this.exchange("/token", { keyId, keySecret })), "token");
    if (typeof token !== "string") throw this.stranger("/token", "gave no token");
    this.headers["x-authorization"] = token;
  }

  /** It follows no redirect, which could lead the token elsewhere. */
  private async exchange(path: string, sent?: Json): Promise<Reply> {
    try {
      const { statusCode, headers, body } = await request(this.url + path, {
        method: sent ? "POST" : "GET",
        headers: { ...this.headers, ...(sent && { "content-type": "application/json" }) },
        body: sent ? stringifyJson(sent) : undefined,
        dispatcher: this.dispatcher,
        signal: AbortSignal.timeout(ANSWER_MS),
      });
      const [bytes, charset] = [Buffer.from(await body.arrayBuffer()), charsetOf(headers["content-type"]?.toString())];
      const text =
        statusCode < 300 ? decodeText(bytes, `The answer of ${this.url}${path}`, charset) : escapedText(bytes);
      return { status: statusCode, text, location: headers.location?.toString() };
    } catch (error) {
      if (error instanceof NotText) throw new Refusal("conflict", `${error.message}.`);
      const { code, message } = error as NodeJS.ErrnoException;
      if (code === "UND_ERR_RES_EXCEEDED_MAX_SIZE")
        throw new Refusal("conflict", `${this.url}${path} answered with more than ${ANSWER_MIB} MiB.`);
      const reason = code === "ECONNREFUSED" ? "nothing listens there" : message;
      throw new Refusal("unavailable", `No answer from ${this.url}: ${reason}.`);
    }
  }

  private read(path: string, { status, text, location }: Reply): Json {
    if (status >= 300 && location) throw this.stranger(path, `redirects to ${location}`);
    const value = text === "" ? null : tryParseJson(text);
    if (status >= 300) {
      const said = isObject(value) && value.message ? `: ${javaText(value.message).slice(0, MAX_QUOTED_LENGTH)}` : ".";
      throw new Refusal("conflict", `${this.url}${path} answered ${status}${said}`);
    }
    if (value === undefined) throw this.stranger(path, "did not give JSON");
    return value;
  }

  private stranger(path: string, fault: string): Refusal {
    return new Refusal("conflict", `${this.url}${path} ${fault}. Is that the URL of Conductor's API?`);
  }
}
