/** A mail's bytes. Each character of a text stands for one byte. */
export function mail(headers: string[], body = "Hello\r\n") {
  return Buffer.from(`${headers.join("\r\n")}\r\n\r\n${body}`, "latin1");
}

export function multipart(headers: string[], parts: Buffer[], type = "mixed") {
  const body = parts.map((part) => `--${type}\r\n${part.toString("latin1")}\r\n`).join("");
  return mail([...headers, `Content-Type: multipart/${type}; boundary="${type}"`], `${body}--${type}--\r\n`);
}

export function attachment(name: string, content: string | Buffer) {
  const headers = ["Content-Type: application/octet-stream", `Content-Disposition: attachment; filename="${name}"`];
  const lines = Buffer.from(content).toString("base64").replace(/.{76}/g, "$&\r\n");
  return mail([...headers, "Content-Transfer-Encoding: base64"], lines);
}

export const about = (subject: string, from = "ann@example.com") => mail([`From: ${from}`, `Subject: ${subject}`]);

export const withFile = (subject: string, name: string, content: string | Buffer) =>
  multipart(
    ["From: ann@example.com", `Subject: ${subject}`],
    [mail(["Content-Type: text/plain"]), attachment(name, content)],
  );
