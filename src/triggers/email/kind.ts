import { member } from "../../expressions/json.ts";
import { about, aloneOrInMap, either, listOf, TEXT } from "../../expressions/shapes.ts";
import { TEMPLATE_START } from "../../expressions/template.ts";
import { asReference } from "../../tasks/files/reference.ts";
import { itemsOf, type Setting, type TriggerKind } from "../kind.ts";
import { knownPartOf, readSecretUrl, shownUrl } from "../secret-url.ts";
import { senderPattern, subjectPattern } from "./filter.ts";
import type { Position } from "./position.ts";
import { readImapUrl } from "./url.ts";
import type { Email } from "./watch.ts";

const MAX_PATTERN_LENGTH = 1000;

export const email: TriggerKind<{ email: Email }, Position> = {
  shape: () =>
    about(
      "Fires once for each mail that arrives in a folder of an IMAP mailbox.",
      aloneOrInMap(
        "a URL",
        TEXT,
        { url: "Such as imaps://user:password@host. All of it or a part may come from a secret." },
        {
          folder: about("Default: INBOX.", TEXT),
          from: about(
            "The sender's address, its domain or a regular expression, or a list of those.",
            either("text or a list", TEXT, listOf(TEXT, 1)),
          ),
          subject: about(
            "Text, in which * stands for any characters, or a regular expression. It must occur in the subject.",
            TEXT,
          ),
        },
      ),
    ),
  read(setting) {
    const [folder, from, subject] = [setting.get("folder"), setting.get("from"), setting.get("subject")];
    return {
      email: {
        url: readUrl(setting.main("url")),
        ...(folder && { folder: readText(folder) }),
        ...(from && { from: itemsOf(from).map((item) => readPattern(item, senderPattern)) }),
        ...(subject && { subject: readPattern(subject, subjectPattern) }),
      },
    };
  },
  facts: ["email"],
  filesIn: ({ email }) => [member(email, "attachments") ?? []].flat().flatMap((item) => asReference(item) ?? []),
  describe: ({ email: { url, folder } }) => `mail ${folder ? `in ${folder} ` : ""}at ${shownUrl(url)}`,
  label: ({ email }) => email.folder,
  requires: ({ email: { url } }) => ({ url }),
  // The position tells accounts apart, since a new URL may be only a new password.
  identity: ({ email }) => folderOf(email),
  replace: ({ email: old }, { email }, nowMs) => ({
    email: { ...email, savedAt: old && folderOf(old) === folderOf(email) ? old.savedAt : nowMs },
  }),
  keepsFailures: true,
  reread: async (mail, _facts, server) => (await import("./event.ts")).reread(mail, server),
  source: {
    isExclusive: true,
    watch: async ({ email }, ...rest) => (await import("./watch.ts")).watch(email, ...rest),
  },
};

/** Only this name is the same in any letter case. */
function folderOf({ folder = "INBOX" }: Email): string {
  return folder.replace(/^inbox$/i, "INBOX");
}

function readUrl(setting: Setting): string {
  const url = readSecretUrl(setting);
  const known = knownPartOf(url);
  if (known !== undefined) reportThrown(setting, () => readImapUrl(known));
  return url;
}

function readText(setting: Setting): string {
  if (setting.text === "" || setting.text.includes(TEMPLATE_START))
    setting.report("value.invalid", "Write some text here, with no expression.");
  return setting.text;
}

function readPattern(setting: Setting, compile: (pattern: string) => RegExp): string {
  if (setting.text.length > MAX_PATTERN_LENGTH)
    setting.report("limit", `A pattern may have at most ${MAX_PATTERN_LENGTH} characters.`);
  else if (!setting.text.includes(TEMPLATE_START)) reportThrown(setting, () => compile(setting.text));
  return readText(setting);
}

function reportThrown(setting: Setting, check: () => unknown): void {
  try {
    check();
  } catch (error) {
    setting.report("value.invalid", `${(error as Error).message}.`);
  }
}
