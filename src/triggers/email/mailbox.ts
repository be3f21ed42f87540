import type { Socket } from "node:net";
import { ImapFlow, type ImapFlowError } from "imapflow";
import { type Clock, pause } from "../../runtime/clock.ts";
import { socketOptions } from "../../tasks/brokers/url.ts";
import type { Guard } from "../../tasks/guard.ts";
import type { ImapUrl } from "./url.ts";

/** How often the server is asked, in case it has no IDLE or the connection has gone silent. */
const CHECK_MS = 15_000;
const ANSWER_MS = 20_000;
const MAILS_PER_PAGE = 500;
/** The beginning has the headers, and is the whole of most mails. */
const [BEGINNING_BYTES, CHUNK_BYTES] = [128 * 1024, 1024 * 1024];
/** Room for the numbers of a few million mails. */
const MAX_ANSWER_BYTES = 32 * 1024 * 1024;
/** The refusals of RFC 5530 that pass by themselves. */
const PASSING = ["UNAVAILABLE", "INUSE", "LIMIT"];
const [TRIES, RETRY_MS] = [3, 1000];

/** `arrivedAt` is by the mail server's clock, in whole seconds. `size` may be an estimate. */
export type Listed = { uid: number; arrivedAt: number; size: number; isRead: boolean };

/** A folder numbers its mails upwards. The numbers hold only while `validity` stays the same. */
export type Numbering = { validity: string; nextUid: number };

/** Someone has deleted the mail since it was listed. */
export class Expunged extends Error {}

/** The server has the mail, and does not give it out. */
export class Withheld extends Error {}

/** One folder, on one connection. It changes nothing there, not even which mails count as read. */
export class Mailbox {
  private news = new AbortController();
  /** What broke the connection. A command then says only that there is none. */
  private failure: unknown;

  private constructor(
    private readonly client: ImapFlow,
    private readonly folder: string,
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {
    client.on("exists", () => this.news.abort());
    client.on("close", () => this.news.abort());
    client.on("error", (error) => (this.failure ??= error));
  }

  /** The signal closes it. */
  static async open(
    url: ImapUrl,
    folder: string,
    { guard, clock, answerMs = ANSWER_MS }: { guard?: Guard; clock: Clock; answerMs?: number },
    signal: AbortSignal,
  ): Promise<Mailbox> {
    if (!url.user || !url.password) throw new Error("The URL needs a user and a password");
    const dialing = await socketOptions(url, url.hosts[0], guard);
    signal.throwIfAborted();
    const client = new ImapFlow({
      ...url.hosts[0],
      auth: { user: url.user, pass: url.password },
      secure: url.tls === "at once",
      doSTARTTLS: { "at once": undefined, starttls: true, "if offered": undefined, none: false }[url.tls],
      tls: { ...dialing, rejectUnauthorized: url.tls !== "if offered" },
      logger: false,
      disableAutoIdle: true,
      disableCompression: true,
      connectionTimeout: answerMs,
      socketTimeout: answerMs,
      maxResponseSize: MAX_ANSWER_BYTES,
      maxLockHoldTime: false,
    });
    const mailbox = new Mailbox(client, folder, clock, signal);
    signal.addEventListener("abort", () => client.close(), { once: true });
    const connecting = client.connect();
    // The client has no hook between dialing and logging in.
    const socket: Socket = Reflect.get(client, "socket");
    socket.once("connect", () => {
      try {
        guard?.checkConnected(socket);
      } catch (error) {
        socket.destroy(error as Error);
      }
    });
    await connecting;
    // While this is held, the client keeps a connection alive that has nothing to do.
    await client.getMailboxLock(folder, { readOnly: true });
    return mailbox;
  }

  /** Opens the folder anew, since another may have taken its name. */
  async look(): Promise<Numbering> {
    this.news = new AbortController();
    const { uidValidity, uidNext } = await this.ask(this.client.mailboxOpen(this.folder, { readOnly: true }));
    return { validity: String(uidValidity), nextUid: uidNext };
  }

  /** Until there may be mail that came after the last look. */
  async wait(): Promise<void> {
    if (this.news.signal.aborted) return;
    // The next command ends it, and meets the same trouble if there is any.
    this.client.idle().catch(() => {});
    await pause(this.clock, CHECK_MS, this.news.signal);
  }

  /** In order. */
  async uidsAfter(last: number): Promise<number[]> {
    // A range that ends in * always has the last mail.
    return (await this.search(`${last + 1}:*`)).filter((uid) => uid > last).sort((a, b) => a - b);
  }

  /** Leaves out those that have been deleted. */
  async *list(uids: number[]): AsyncIterable<Listed> {
    for (let at = 0; at < uids.length; at += MAILS_PER_PAGE) {
      const page = uids.slice(at, at + MAILS_PER_PAGE);
      const rows = await this.ask(
        this.client.fetchAll(
          `${page[0]}:${page.at(-1)}`,
          { internalDate: true, size: true, flags: true },
          { uid: true },
        ),
      );
      // The server also sends a row, with no size, when someone marks a mail as read.
      const byUid = new Map(rows.filter(({ size }) => size !== undefined).map((row) => [row.uid, row]));
      for (const uid of page) {
        const { internalDate = "", size = 0, flags } = byUid.get(uid) ?? {};
        if (byUid.has(uid) || (await this.has(uid)))
          yield {
            uid,
            size,
            arrivedAt: new Date(internalDate).getTime() || this.clock.now(),
            isRead: flags?.has("\\Seen") === true,
          };
      }
    }
  }

  /** Throws `Expunged` or `Withheld`. */
  beginningOf(mail: Listed): Promise<Buffer> {
    return this.read(mail, 0, BEGINNING_BYTES);
  }

  /** Throws the same. */
  async *whole(mail: Listed, beginning: Buffer): AsyncIterable<Buffer> {
    yield beginning;
    for (let [at, isFull] = [beginning.length, beginning.length === BEGINNING_BYTES]; isFull; at += CHUNK_BYTES) {
      const chunk = await this.read(mail, at, CHUNK_BYTES);
      yield chunk;
      isFull = chunk.length === CHUNK_BYTES;
    }
  }

  private async read({ uid, size }: Listed, start: number, maxLength: number): Promise<Buffer> {
    for (let tries = 1; ; tries++) {
      let reason = "It sent nothing";
      try {
        const row = await this.ask(this.client.fetchOne(String(uid), { source: { start, maxLength } }, { uid: true }));
        const bytes = row ? row.source : undefined;
        // For a mail that has just been deleted, a server may send no bytes in place of an error.
        if (bytes && (bytes.length > 0 || start >= size || (start > 0 && (await this.has(uid))))) return bytes;
      } catch (error) {
        const { responseStatus, responseText = reason, serverResponseCode = "" } = error as ImapFlowError;
        if (responseStatus !== "NO" || PASSING.includes(serverResponseCode)) throw error;
        reason = responseText;
      }
      if (!(await this.has(uid))) throw new Expunged();
      if (tries === TRIES) throw new Withheld(`The mail server does not give out the mail: ${reason}`);
      await pause(this.clock, RETRY_MS, this.signal);
    }
  }

  private async has(uid: number): Promise<boolean> {
    // A session sees a deleted mail until it has been told.
    await this.ask(this.client.noop());
    return (await this.search(String(uid))).includes(uid);
  }

  private async search(range: string): Promise<number[]> {
    const uids = await this.ask(this.client.search({ uid: range }, { uid: true }));
    if (!uids) throw this.failure ?? new Error("The mail server did not list the folder's mails");
    return uids;
  }

  private ask<Answer>(command: Promise<Answer>): Promise<Answer> {
    return command.catch((error: unknown) => Promise.reject(this.failure ?? error));
  }
}

/** The client's own message for whatever a server refuses is "Command failed". */
export function describeImapError(error: unknown, url: ImapUrl, folder: string): string {
  const { message, code, responseText, authenticationFailed, mailboxMissing, tlsFailed } = error as ImapFlowError;
  const said = responseText || message || String(code);
  if (mailboxMissing) return `The mailbox has no folder ${JSON.stringify(folder)}`;
  if (authenticationFailed) return `The mail server refused the login: ${said.replaceAll(url.password, "***")}`;
  if (tlsFailed && !code) return `${said}, so the password was not sent. Use imaps://`;
  if (code === "ETIMEOUT") return "The mail server has stopped answering";
  return code === "NoConnection" ? "The mail server closed the connection" : said;
}
