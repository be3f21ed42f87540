import { SQS, SQSServiceException } from "@aws-sdk/client-sqs";
import type { Guard } from "../../guard.ts";
import { agentFor } from "./agent.ts";
import { type Queue, signingFor } from "./queue-url.ts";

const QUIET = "AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED";

export function clientFor(queue: Queue, guard: Guard | undefined, maxAttempts: number): SQS {
  const [signing, agent] = [signingFor(queue, guard, process.env), agentFor(queue, guard)];
  // It would warn on Node 20 that its later releases need Node 22, which users can do nothing about.
  const before = process.env[QUIET];
  process.env[QUIET] = "true";
  try {
    return new SQS({
      ...signing,
      endpoint: queue.url.origin,
      maxAttempts,
      requestHandler: { httpAgent: agent, httpsAgent: agent },
      // What is left out is taken from the host's variables and files, and the mode "auto" asks the metadata address.
      defaultsMode: "standard",
      retryMode: "standard",
      useFipsEndpoint: false,
      useDualstackEndpoint: false,
      authSchemePreference: [],
      userAgentAppId: "baton",
    });
  } finally {
    if (before === undefined) delete process.env[QUIET];
    else process.env[QUIET] = before;
  }
}

/** Whether SQS has answered that the request was at fault, and so has not carried it out. */
export function isRefusal(error: unknown): boolean {
  const status = (error as Partial<SQSServiceException>).$metadata?.httpStatusCode ?? 0;
  return status >= 300 && status < 500;
}

export function describeError(error: unknown): string {
  const { name, message, $metadata } = error as SQSServiceException;
  // SQS quotes a request whose signature is wrong, with its session token, after the first line.
  const [said = ""] = message.split("\n");
  if (error instanceof SQSServiceException) return `SQS answered ${name}: ${said}`;
  return $metadata?.httpStatusCode ? `The server answered ${$metadata.httpStatusCode}, and not as SQS does` : said;
}
