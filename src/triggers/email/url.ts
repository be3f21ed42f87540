import { type BrokerUrl, readBrokerUrl } from "../../tasks/brokers/url.ts";
import { isLoopback } from "../../tasks/loopback.ts";

export interface ImapUrl extends BrokerUrl {
  /** `if offered` is the only one that does not verify the certificate. */
  tls: "at once" | "starttls" | "if offered" | "none";
}

export function readImapUrl(text: string): ImapUrl {
  const [, scheme, secure] = /^\s*(imap(s|\+tls)?):\/\//i.exec(text) ?? [];
  if (!scheme) throw new Error("The URL must begin with imaps:// or imap://");
  // With STARTTLS, a plain one may name files for TLS too.
  const url = readBrokerUrl(
    text.replace(scheme, "imaps"),
    secure ? { port: 993 } : { port: 143, options: ["starttls"] },
  );
  if (url.hosts.length > 1) throw new Error("The URL must name one host");
  if (secure) return { ...url, tls: "at once" };
  const starttls = url.options.get("starttls") ?? "true";
  if (starttls !== "true" && starttls !== "false") throw new Error("starttls must be true or false");
  if (starttls === "false") return { ...url, tls: "none" };
  // Nobody is on the way, and Dovecot is installed with a certificate that nobody has signed.
  return { ...url, tls: isLoopback(url.hosts[0].host) && url.options.size === 0 ? "if offered" : "starttls" };
}
