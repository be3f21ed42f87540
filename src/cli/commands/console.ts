import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { print, printJson } from "../output.ts";

export async function consoleLink(options: ClientOptions): Promise<number> {
  const link = await new Client(options).post<{ url: string }>("/v1/session/links", {});
  if (options.json) printJson(link);
  else print(link.url);
  return EXIT.succeeded;
}
