// postal-mime, mended where it misreads ordinary mail. It replaces a global, so only the mail's own thread may import this.
import { isUtf8 } from "node:buffer";
import { TextDecoder as StandardDecoder } from "@exodus/bytes/encoding.js";
import PostalMime, { type Email } from "postal-mime";

const MAX_PARTS = 1000;

type Part = Record<"contentDisposition" | "contentType", { parsed: { params: Record<string, string | undefined> } }>;

/** The charset of the last bytes that were no text in it. */
let misfit: string | undefined;

// Node 20's own decoder reads windows-1252 as Latin-1.
globalThis.TextDecoder = class extends StandardDecoder {
  private readonly saysAscii: boolean;

  constructor(label = "utf-8", options?: { ignoreBOM?: boolean }) {
    super(label, options);
    this.saysAscii = /ascii|ansi_x3/i.test(label);
  }

  override decode(bytes: Uint8Array = new Uint8Array()): string {
    // A script's mail often has UTF-8 under its mailer's default label.
    if (this.saysAscii && isUtf8(bytes)) return new StandardDecoder().decode(bytes);
    try {
      return new StandardDecoder(this.encoding, { fatal: true, ignoreBOM: this.ignoreBOM }).decode(bytes);
    } catch {
      misfit = this.encoding;
      return super.decode(bytes);
    }
  }
} as typeof TextDecoder;

// Apple Mail and mutt attach a text file as an inline part, which would become a piece of the mail's text.
const parser = PostalMime.prototype as unknown as { isInlineTextNode(part: Part): boolean };
const { isInlineTextNode } = parser;
parser.isInlineTextNode = (part) =>
  isInlineTextNode(part) && !part.contentDisposition.parsed.params.filename && !part.contentType.parsed.params.name;

/** Parse one mail at a time. `misfit` is set if some bytes may have been replaced. */
export async function parseMime(bytes: Uint8Array): Promise<Email & { misfit?: string }> {
  misfit = undefined;
  try {
    // It would copy a view.
    const whole = bytes.length === bytes.buffer.byteLength ? (bytes.buffer as ArrayBuffer) : bytes;
    const mail = await PostalMime.parse(whole, { maxPartCount: MAX_PARTS });
    return { ...mail, text: mail.html && !mail.text?.trim() ? await textOf(mail.html) : mail.text, misfit };
  } catch (error) {
    throw new Error(`The mail cannot be read: ${(error as Error).message}`);
  }
}

/** The parser turns HTML into text only in a mail that has some text too. */
async function textOf(html: string): Promise<string | undefined> {
  const boundary = crypto.randomUUID();
  const part = (type: string, body: string): string =>
    `--${boundary}\nContent-Type: ${type}; charset=utf-8\n\n${body}\n`;
  const both = `${part("text/plain", " ")}${part("text/html", html)}--${boundary}--`;
  return (await PostalMime.parse(`Content-Type: multipart/mixed; boundary=${boundary}\n\n${both}`)).text?.trim();
}
