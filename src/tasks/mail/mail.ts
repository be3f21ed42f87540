import type { Executor } from "../executor.ts";
import type { MailInput, MailSettings } from "./send.ts";

export function mailExecutor(settings: MailSettings): Executor {
  return {
    // Mail servers refuse a client that opens many connections.
    slots: 8,
    repeatable: false,
    run: async (input, signal, context) =>
      (await import("./send.ts")).sendMail(input as MailInput, settings, signal, context.files),
  };
}
