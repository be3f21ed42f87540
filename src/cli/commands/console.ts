import { Client, type ClientOptions } from "../client.ts";
import { printAnswer } from "../output.ts";

export async function consoleLink(options: ClientOptions): Promise<void> {
  printAnswer(options, await new Client(options).ask("POST /v1/session/links", {}), ({ url }) => url);
}
