import { Readable } from "node:stream";
import { createTransport, type Transporter } from "nodemailer";
import { encodeWord } from "nodemailer/lib/mime-funcs";
import type { Outcome } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { isWellFormed } from "../../store/connect.ts";
import { describeDriverError } from "../driver-error.ts";
import { demandReadable, plainName, readReferenced, referencesIn } from "../files/reference.ts";
import { inputText } from "../input-text.ts";
import { isLoopback } from "../loopback.ts";
import type { RunFiles } from "../run-files.ts";
import { MAILBOX_RULE, readMailbox } from "./address.ts";

export type MailInput = {
  to: Json;
  cc?: Json;
  from?: string;
  subject: string;
  text?: string;
  html?: string;
  attach?: Json;
};

export interface MailSettings {
  smtpUrl?: string;
  mailFrom?: string;
}

type Refusals = { rejectedErrors?: { recipient?: string; response?: string }[] };

export async function sendMail(
  input: MailInput,
  settings: MailSettings,
  signal: AbortSignal,
  files: RunFiles,
): Promise<Outcome> {
  const { smtpUrl = "", mailFrom } = settings;
  const attachments: { filename: string; content: Readable; contentTransferEncoding: "base64" }[] = [];
  try {
    const transport = transportTo(smtpUrl);
    const sender = input.from ?? mailFrom;
    if (sender === undefined)
      throw new Error('The mail has no sender. Set BATON_MAIL_FROM or --mail-from, or give the task a "from"');
    const [[from], to, cc] = [mailboxes(sender, "from"), mailboxes(input.to, "to"), mailboxes(input.cc ?? [], "cc")];
    if (to.length === 0) throw new Error('"to" is an empty list');
    const subject = subjectOf(input.subject);
    for (const reference of referencesIn(input.attach ?? [], "attach")) {
      await demandReadable(files, reference);
      const content = Readable.from(readReferenced(files, reference), { objectMode: false });
      attachments.push({ filename: plainName(reference), content, contentTransferEncoding: "base64" });
    }
    const { text, html } = input;
    const sent = await transport.sendMail({ from, to, cc, subject, text, html, attachments, signal });
    const output = { id: sent.messageId, accepted: sent.accepted ?? [], refused: sent.rejected ?? [] };
    if (output.refused.length === 0) return { status: "succeeded", output };
    // Another try would send it again to those who have it.
    return { status: "failed", output, final: true, error: `${refusals(sent)}. The others were sent the mail` };
  } catch (error) {
    if (signal.aborted) return { status: "canceled" };
    return { status: "failed", error: refusals(error as Refusals) ?? describeDriverError(error, smtpUrl) };
  } finally {
    for (const { content } of attachments) content.destroy();
  }
}

function transportTo(text: string): Transporter {
  if (!text) throw new Error("No mail server is set. Set BATON_SMTP_URL or --smtp-url, as in smtp://localhost:25");
  if (!/^smtps?:\/\/[^/]/i.test(text) || !isWellFormed(text))
    throw new Error(
      "BATON_SMTP_URL must be like smtp://user:password@host:587 or smtps://host. Write a #, /, ? or % in its password as %23, %2F, %3F or %25",
    );
  const url = new URL(text);
  const { hostname, password, searchParams: options } = url;
  if (isLoopback(hostname)) {
    // Nobody is on the way, and Postfix and Exim are installed with a certificate that nobody has signed.
    const setsTls = [...options.keys()].some((name) => name === "requireTLS" || name.startsWith("tls."));
    if (!setsTls) options.set("tls.rejectUnauthorized", "false");
  } else if (password && !options.has("requireTLS")) {
    // Otherwise anyone on the way could hide the offer of TLS, and read the password.
    options.set("requireTLS", "true");
  }
  return createTransport(url.href);
}

function subjectOf(text: string): string {
  const line = text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ").trim();
  // The reader's program would decode what looks like an encoded word.
  return line.includes("=?") ? encodeWord(line, "B", 52) : line;
}

function mailboxes(value: Json, key: string): { name: string; address: string }[] {
  return (Array.isArray(value) ? value : [value]).map(inputText).map((text) => {
    const mailbox = readMailbox(text);
    if (mailbox) return mailbox;
    // Part of a secret would not be masked, so a long one is left out and not cut.
    throw new Error(`${text.length > 200 ? "An address" : JSON.stringify(text)} in "${key}" must be ${MAILBOX_RULE}`);
  });
}

function refusals({ rejectedErrors }: Refusals): string | undefined {
  const each = rejectedErrors?.map(({ recipient, response }) => `${recipient} (${response})`);
  return each?.length ? `The mail server refused ${each.join(", ")}` : undefined;
}
