/** An address or a domain as people write it, in which only `*` stands for other characters. */
const PLAIN = /^(?!.*\.[*+])[\p{L}\p{N}_.+'=&@*-]+$/u;
const ANCHORED = /^(\(\?i\))?\^|\$$/;
/** A subject with a `*`, and nothing else that belongs to a regular expression. */
const STARRED = /^(?!.*([\\^$|[\]{}]|[.)]\*)).*\*/;
/** As in `[URGENT]`, which as a regular expression matches any one of those letters. */
const TAG = /^\^?\[[^\]^\\]*\p{L}{3}[^\]\\]*\](?![*+?{])/u;

export type Filter = { from?: string[]; subject?: string };

/** It must match the whole of what it is tried on, or else `ann@example.com` would admit `joann@example.com.test`. */
export function senderPattern(written: string): RegExp {
  if (/@.*[,;].*@/.test(written) && !written.includes("|")) throw new Error("Write several senders as a list");
  if (/<.*@.*>$|\w \w/.test(written)) throw new Error("Write only the address, with no name and no < >");
  if (PLAIN.test(written)) return new RegExp(`^${starred(written)}$`, "i");
  const pattern = regularExpression(written);
  return ANCHORED.test(written) ? pattern : new RegExp(`^(?:${pattern.source})$`, pattern.flags);
}

export function subjectPattern(written: string): RegExp {
  if (TAG.test(written)) throw new Error("In a regular expression, write brackets as \\[ and \\]");
  return STARRED.test(written) ? new RegExp(starred(written.normalize()), "i") : regularExpression(written.normalize());
}

/** Says which filter turns a mail away. A pattern may backtrack for years, so call this with a time limit. */
export function mismatchOf({ from, subject }: Filter, address: string, mailSubject: string): string | undefined {
  const isSender = (written: string): boolean => {
    const pattern = senderPattern(written);
    return (ANCHORED.test(written) ? [address] : partsOf(address)).some((part) => pattern.test(part));
  };
  if (from && !from.some(isSender)) return `The sender does not match "from": ${from.join(", ")}`;
  // Whoever writes `Report (daily)` means just that.
  if (!subject || folded(mailSubject).includes(folded(subject))) return undefined;
  return subjectPattern(subject).test(mailSubject.normalize())
    ? undefined
    : `The subject does not match "subject": ${subject}`;
}

/** Takes what Java and Python write too, or refuses it where JavaScript would read it as something else. */
function regularExpression(written: string): RegExp {
  if (/^\/.+\/[gimsu]*$/.test(written)) throw new Error("Write a regular expression with no slashes around it");
  const foreign = written.match(/\\./g)?.find((each) => /[AEGHQRZhz]/.test(each));
  if (foreign) throw new Error(`JavaScript's regular expressions have no ${foreign}`);
  return new RegExp(written.replace(/^\(\?i\)/, ""), /\\p\{/i.test(written) ? "iu" : "i");
}

function starred(text: string): string {
  return text.replace(/[.+?()]/g, "\\$&").replace(/\*+/g, ".*");
}

function folded(text: string): string {
  return text.normalize().toLowerCase();
}

function partsOf(address: string): string[] {
  const at = address.lastIndexOf("@");
  const [user, domain] = [address.slice(0, at), address.slice(at + 1)];
  // Anyone can give their user the name of another's domain.
  return at < 0 ? [address] : [address, `@${domain}`, domain, `${user}@`, ...(/[.@]/.test(user) ? [] : [user])];
}
