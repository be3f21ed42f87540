import { executorKind } from "../../engine/kinds/queued.ts";
import { about, either, listOf, STRING, settings, TEXT } from "../../expressions/shapes.ts";
import { MAILBOX_RULE, readMailbox } from "../../tasks/mail/address.ts";
import { itemsOf } from "../../triggers/kind.ts";
import type { Field } from "../read/field.ts";
import { REFERENCES, readReferences } from "../values/file-settings.ts";
import { executorFor } from "../values/fired.ts";
import { combine, isTemplated } from "../values/values.ts";
import type { Verb } from "./verb.ts";

export const ADDRESSES = either("an address, or a list of them", STRING, listOf(STRING, 1));

export const mail: Verb = {
  takesSecrets: true,
  shape: () =>
    about(
      "Sends a mail through the SMTP server in BATON_SMTP_URL.",
      settings(
        {
          to: about("An address, or a list of them.", ADDRESSES),
          subject: about("One line.", TEXT),
        },
        {
          text: about("The body, as plain text.", TEXT),
          html: about(
            "The body as HTML, in which values are escaped. Under unescaped they are markup.",
            either('text, or a map with "unescaped"', TEXT, settings({ unescaped: TEXT })),
          ),
          attach: about("The references of files to attach. In a map, the keys are their names.", REFERENCES),
          cc: about("An address, or a list of them.", ADDRESSES),
          from: about("The sender. Default: BATON_MAIL_FROM.", STRING),
        },
      ),
    ),
  compile(setting, { values }) {
    const [to, cc, from, subject, text] = ["to", "cc", "from", "subject", "text"].map((key) => setting.get(key));
    for (const field of [to, cc, from]) checkAddresses(field);
    const [html, attach] = [setting.get("html"), setting.get("attach")];
    const markup = html?.get("unescaped");
    if (setting.form === "map" && !text && !html) setting.report("key.missing", 'A mail needs "text", "html" or both.');
    const input = combine({
      to: to && values.json(to),
      cc: cc && values.json(cc),
      from: from && values.text(from),
      subject: subject && values.text(subject),
      text: text && values.text(text),
      html: markup ? values.text(markup) : html && values.html(html),
      attach: attach && readReferences(attach, values),
    });
    return { kind: executorKind(({ head }) => executorFor("mail", head), input) };
  },
};

/** An address that is worked out in the run is left to the executor, so that a bad one fails only its task. */
export function checkAddresses(field: Field | undefined): void {
  for (const item of itemsOf(field))
    if (!isTemplated(item) && !readMailbox(item.text)) item.report("value.invalid", `This must be ${MAILBOX_RULE}.`);
}
