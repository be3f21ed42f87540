const PART = String.raw`[^\s\p{Cc}@<>()[\]\\,;:"]+`;
const ADDRESS = `${PART}@${PART}`;
const MAILBOX = new RegExp(String.raw`^(?:(${ADDRESS})|(?:"([^\p{Cc}"]*)" *|([^\p{Cc}@<>"]*))<(${ADDRESS})>)$`, "u");

export const MAILBOX_RULE = "one address, such as ann@example.com or Ann <ann@example.com>. For several, use a list";

/** Takes exactly one, so that text from a user cannot bring recipients of its own. */
export function readMailbox(text: string): { name: string; address: string } | undefined {
  const [, bare, quoted, name, enclosed] = MAILBOX.exec(text.trim()) ?? [];
  const address = bare ?? enclosed;
  return address === undefined ? undefined : { name: quoted ?? name?.trim() ?? "", address };
}
