import { lastDialError } from "../driver-error.ts";

/** Why a connection failed, without the file names and numbers that OpenSSL puts in its messages. */
export function socketProblem(error: unknown): string {
  const last = lastDialError(error);
  const reason = /:SSL routines:\w*:([^:]+)/.exec(last.message)?.[1];
  if (!reason) return last.message;
  if (/alert.*(certificate|unknown ca)/.test(reason))
    return `it wants a client certificate that it trusts, as ssl-cert and ssl-key in the URL (${reason})`;
  return `TLS failed (${reason})`;
}
