import type { Evaluate } from "../../engine/kind.ts";
import { executorKind } from "../../engine/kinds/queued.ts";
import type { Json } from "../../expressions/json.ts";
import { about, either, listOf, STRING, settings, TEXT } from "../../expressions/shapes.ts";
import { MAILBOX_RULE, readMailbox } from "../../tasks/mail/address.ts";
import type { Field } from "../read/field.ts";
import { combine, isTemplated, type Values } from "../values/values.ts";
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
          text: about("The body, as plain text.", TEXT),
        },
        {
          cc: about("An address, or a list of them.", ADDRESSES),
          from: about("The sender. Default: BATON_MAIL_FROM.", STRING),
        },
      ),
    ),
  compile(setting, { values }) {
    const [to, cc, from, subject, text] = ["to", "cc", "from", "subject", "text"].map((key) => setting.get(key));
    if (from) checkAddresses(from);
    const input = combine({
      to: to && addresses(to, values),
      cc: cc && addresses(cc, values),
      from: from && values.text(from),
      subject: subject && values.text(subject),
      text: text && values.text(text),
    });
    return { kind: executorKind("mail", input) };
  },
};

function addresses(field: Field, values: Values): Evaluate<Json> {
  checkAddresses(field);
  return values.json(field);
}

/** An address that is worked out in the run is left to the executor, so that a bad one fails only its task. */
export function checkAddresses(field: Field): void {
  for (const item of field.form === "list" ? field.items : [field])
    if (!isTemplated(item) && !readMailbox(item.text)) item.report("value.invalid", `This must be ${MAILBOX_RULE}.`);
}
