import type { Executor } from "../executor.ts";
import { HOST_USES } from "../guard.ts";
import type { MailInput, MailSettings } from "./send.ts";

export function mailExecutor(settings: MailSettings): Executor {
  return {
    // Mail servers refuse a client that opens many connections.
    slots: 8,
    repeatable: false,
    async run(input, signal, context) {
      const mail = input as MailInput;
      // Every namespace may send through the server's account, but only under the server's own name.
      if (mail.from !== undefined) (await context.guard?.())?.refuse(HOST_USES.sender);
      return (await import("./send.ts")).sendMail(mail, settings, signal, context.files);
    },
  };
}
