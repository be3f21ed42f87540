import { Client, type ClientOptions } from "../client.ts";
import { printAnswer } from "../output.ts";

export async function consoleLink(options: ClientOptions): Promise<void> {
  printAnswer(options, await new Client(options).post<{ url: string }>("/v1/session/links", {}), ({ url }) => url);
}
