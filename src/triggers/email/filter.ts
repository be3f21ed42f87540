/** An address or a domain as people write it, in which only `*` stands for other characters. */
const PLAIN = /^(?!.*\.[*+])[\p{L}\p{N}_.+'=&@*-]+$/u;
const ANCHORED = /^\^|\$$/;

export type Filter = { from?: string[]; subject?: string };

/** It must match the whole of what it is tried on, or else `ann@example.com` would admit `joann@example.com.test`. */
export function senderPattern(written: string): RegExp {
  if (/<.*@.*>$/.test(written)) throw new Error("Write only the address, with no name and no < >");
  if (PLAIN.test(written)) return new RegExp(`^${written.replace(/[.+]/g, "\\$&").replace(/\*+/g, ".*")}$`, "i");
  const { source } = new RegExp(written);
  return new RegExp(ANCHORED.test(written) ? source : `^(?:${source})$`, "i");
}

export function subjectPattern(written: string): RegExp {
  return new RegExp(written.normalize(), "i");
}

/** A pattern may backtrack for years, so call this with a time limit. */
export function passes({ from, subject }: Filter, address: string, mailSubject: string): boolean {
  const isSender = (written: string): boolean => {
    const pattern = senderPattern(written);
    return (ANCHORED.test(written) ? [address] : partsOf(address)).some((part) => pattern.test(part));
  };
  return (from?.some(isSender) ?? true) && (!subject || subjectPattern(subject).test(mailSubject.normalize()));
}

function partsOf(address: string): string[] {
  const at = address.lastIndexOf("@");
  const [user, domain] = [address.slice(0, at), address.slice(at + 1)];
  // Anyone can give their user the name of another's domain.
  return at < 0 ? [address] : [address, `@${domain}`, domain, `${user}@`, ...(/[.@]/.test(user) ? [] : [user])];
}
