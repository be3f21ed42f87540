import { ErrorCode, JSONRPCMessageSchema } from "@modelcontextprotocol/sdk/types.js";
import { member, stringifyJson, tryParseJson } from "../../expressions/json.ts";
import { Client, type ClientOptions } from "../client.ts";
import { describeFailure } from "../failure.ts";
import { printNote } from "../output.ts";

/** Passes each line of stdin to the server's `/mcp`. The SDK's own transports would round large numbers. */
export async function mcp(options: ClientOptions): Promise<void> {
  const client = new Client(options);
  const underWay = new Set<Promise<void>>();
  for await (const line of linesOf(process.stdin.setEncoding("utf8"))) {
    if (!line.trim()) continue;
    const relayed: Promise<void> = answerTo(client, line).then((answer) => {
      if (answer) process.stdout.write(`${answer}\n`);
      underWay.delete(relayed);
    });
    underWay.add(relayed);
  }
  await Promise.all(underWay);
}

/** In newer versions of Node, readline also ends a line at U+2028 and U+2029, which JSON's strings may hold. */
async function* linesOf(chunks: AsyncIterable<string>): AsyncIterable<string> {
  let begun = "";
  for await (const chunk of chunks) {
    const [first = "", ...rest] = chunk.split("\n");
    const lines = [begun + first, ...rest];
    begun = lines.pop() ?? "";
    yield* lines;
  }
  yield begun;
}

/** Empty for a notification. */
async function answerTo(client: Client, line: string): Promise<string> {
  const message = tryParseJson(line);
  const id = member(message, "id");
  const failure = (code: ErrorCode, text: string): string =>
    stringifyJson({ jsonrpc: "2.0", id: id ?? null, error: { code, message: text } });
  if (message === undefined) return failure(ErrorCode.ParseError, "The line is not JSON.");
  if (!JSONRPCMessageSchema.safeParse(message).success)
    return failure(ErrorCode.InvalidRequest, "The line is not a JSON-RPC message.");
  return client.send("POST", "/mcp", message).catch((error: unknown) => {
    const text = describeFailure(error);
    printNote(text);
    return id === undefined ? "" : failure(ErrorCode.InternalError, text);
  });
}
