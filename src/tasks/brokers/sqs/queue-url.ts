import { isIPv6 } from "node:net";
import type { Guard } from "../../guard.ts";
import { isLoopback } from "../../loopback.ts";
import { type BrokerUrl, readBrokerUrl } from "../url.ts";

const HOST = /^[\w.:-]+$/;
const PATH = /^[\w-]+(\/[\w-]+)*\/[\w-]+(\.fifo)?$/;
const REGION = "[a-z]{2,4}(?:-[a-z]+)+-\\d+";
const REGION_IN_HOST = new RegExp(`(?:^|\\.)(${REGION})\\.`);
/** Not all of amazonaws.com, where anyone can have a name. */
const AMAZON = new RegExp(
  `^(sqs(-fips)?\\.${REGION}\\.(amazonaws\\.(com|com\\.cn|eu)|api\\.aws)|(${REGION}\\.)?queue\\.amazonaws\\.com(\\.cn)?|[\\w-]+\\.sqs\\.${REGION}\\.vpce\\.amazonaws\\.com)$`,
);

export interface Queue {
  parts: BrokerUrl;
  /** Without keys or options. */
  url: URL;
  isFifo: boolean;
}

export interface Signing {
  region: string;
  credentials: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
}

export function readQueueUrl(text: string): Queue {
  const parts = readBrokerUrl(text, { port: 80, securePort: 443, options: ["region"] });
  const [{ host, port }, ...others] = parts.hosts;
  const url = `${parts.isSecure ? "https" : "http"}://${isIPv6(host) ? `[${host}]` : host}:${port}/${parts.path}`;
  if (others.length > 0 || !HOST.test(host) || !PATH.test(parts.path) || !URL.canParse(url))
    throw new Error("The URL of an SQS queue must be like https://sqs.REGION.amazonaws.com/ACCOUNT/QUEUE");
  return { parts, url: new URL(url), isFifo: parts.path.endsWith(".fifo") };
}

export function signingFor(queue: Queue, guard: Guard | undefined, variables: NodeJS.ProcessEnv): Signing {
  const { parts, url } = queue;
  const env = guard ? {} : variables;
  const named = url.hostname === "queue.amazonaws.com" ? "us-east-1" : REGION_IN_HOST.exec(url.hostname)?.[1];
  const region = parts.options.get("region") || named || env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
  if (parts.user && parts.password)
    return { region, credentials: { accessKeyId: parts.user, secretAccessKey: parts.password } };
  const inUrl = "Put keys in the queue's URL, as in https://ACCESS_KEY_ID:SECRET_ACCESS_KEY@HOST/ACCOUNT/QUEUE";
  if (parts.user || parts.password) throw new Error(`The URL has only one of the two keys. ${inUrl}`);
  guard?.refuse(["use the server's AWS keys", inUrl]);
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = env;
  if (!accessKeyId || !secretAccessKey)
    throw new Error(`SQS needs keys. ${inUrl}, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`);
  if (!mayHaveServerKeys(url, env))
    throw new Error(
      `The server's AWS keys are not sent to ${url.origin}, which is not Amazon's SQS. ${inUrl}, or name that address in AWS_ENDPOINT_URL_SQS`,
    );
  return { region, credentials: { accessKeyId, secretAccessKey, sessionToken: AWS_SESSION_TOKEN || undefined } };
}

/** A URL may be made from a run's data, and whoever gets a request sees its session token and can send it on. */
function mayHaveServerKeys({ protocol, hostname, origin }: URL, env: NodeJS.ProcessEnv): boolean {
  const endpoint = env.AWS_ENDPOINT_URL_SQS || env.AWS_ENDPOINT_URL || "";
  if (URL.canParse(endpoint) && new URL(endpoint).origin === origin) return true;
  return isLoopback(hostname) || (protocol === "https:" && AMAZON.test(hostname));
}
