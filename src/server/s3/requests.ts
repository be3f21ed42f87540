import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import { AwsV4Signer } from "aws4fetch";
import { Refusal } from "../../runtime/refusal.ts";
import { BlobError } from "../../store/blobs/content.ts";
import { tunnelFor } from "../../tasks/http/proxy.ts";
import { withholdVariables } from "../../tasks/private-variables.ts";

const SILENCE_MS = 20_000;
const LOCATION = /^s3:\/\/([a-z\d][\w.-]{1,254})((?:\/(?!\.\.?(?:\/|$))[^/?#\\]+)*)\/*$/;
/** Beside those of status 500 and above. */
const PASSING = ["RequestTimeout", "BadDigest", "SlowDown", "TooManyRequests"];

export interface S3Request {
  method: string;
  /** Below the prefix. Without it, the request is about the bucket. */
  key?: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: string | ((request: http.ClientRequest) => Promise<void>);
  signal?: AbortSignal;
}

export class BucketError extends BlobError {
  constructor(
    bucket: string,
    reason: string,
    readonly isPassing: boolean,
    /** S3's name for it. */
    readonly s3Code?: string,
  ) {
    super("bucket", `Cannot use the bucket ${bucket}: ${reason}`);
  }
}

/** The texts of the elements of one name. S3's answers are flat enough for that. */
export function elements(xml: string, name: string): string[] {
  return Array.from(xml.matchAll(new RegExp(`<${name}>([^<]*)</${name}>`, "g")), ([, inner = ""]) => inner);
}

/** Signs and sends requests to one bucket. Its keys come from the environment and from nowhere else. */
export class S3Requests {
  readonly name: string;
  /** Empty, or it ends with a slash. */
  readonly prefix: string;
  private readonly base: string;
  private readonly signing;

  constructor(location: string, env: NodeJS.ProcessEnv) {
    const [, bucket, path = ""] = LOCATION.exec(location) ?? [];
    // It is not repeated, since someone may have put keys in it.
    if (!bucket) throw new Refusal("invalid", "Name the place for files as s3://BUCKET or s3://BUCKET/PREFIX.");
    this.name = `s3://${bucket}${path}`;
    this.prefix = path && `${path.slice(1)}/`;
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
    if (!accessKeyId || !secretAccessKey)
      throw new Refusal("invalid", `${this.name} needs the variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.`);
    withholdVariables("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN");
    const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
    const sessionToken = env.AWS_SESSION_TOKEN;
    this.signing = { accessKeyId, secretAccessKey, sessionToken, region, service: "s3", cache: new Map() };
    const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
    const amazon = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
    if (endpoint) this.base = `${endpoint.replace(/\/+$/, "")}/${bucket}`;
    // Amazon's certificate covers only one label in front.
    else this.base = /[._]/.test(bucket) ? `https://${amazon}/${bucket}` : `https://${bucket}.${amazon}`;
    if (!/^https?:\/\//.test(this.base) || !URL.canParse(this.base))
      throw new Refusal("invalid", "AWS_ENDPOINT_URL must be an http:// or https:// URL, and AWS_REGION a region.");
  }

  /** Gives the answer's text. S3 may begin with status 200, and then tell of an error. */
  async ask(request: S3Request): Promise<{ xml: string; etag?: string }> {
    const response = await this.send(request);
    const xml = await text(response).catch((error: Error) => Promise.reject(this.silence(error)));
    if (xml.includes("<Error>")) throw this.refusal(500, xml);
    return { xml, etag: response.headers.etag };
  }

  async send({ method, key, query = {}, headers, body = "", signal }: S3Request): Promise<http.IncomingMessage> {
    const path = key === undefined ? "" : (this.prefix + key).split("/").map(encodeURIComponent).join("/");
    const search = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    const url = new URL(`${this.base}/${path}?${search.join("&")}`);
    const signed = await new AwsV4Signer({ ...this.signing, method, headers, url: url.href }).sign();
    const agent = tunnelFor(url) && (await import("../../tasks/http/tunnel-agent.ts")).tunnelAgent;
    const options = { method, headers: Object.fromEntries(signed.headers), agent, signal, timeout: SILENCE_MS };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const sent = (url.protocol === "https:" ? https : http).request(url, options, resolve).on("error", reject);
      // Whoever reads the answer may be slow, and a silence then cuts it short. They go on from where they were.
      sent.on("timeout", () => sent.destroy(new Error("it stays silent")));
      if (typeof body === "string") sent.end(body);
      else body(sent).catch((error: Error) => sent.destroy(error));
    }).catch((error: Error) => Promise.reject(this.silence(error)));
    const { statusCode: status = 0 } = response;
    if (status >= 300) throw this.refusal(status, await text(response).catch(() => ""));
    return response;
  }

  silence({ message, code }: NodeJS.ErrnoException): BucketError {
    return new BucketError(this.name, `no answer from ${new URL(this.base).origin} (${message || code})`, true);
  }

  private refusal(status: number, xml: string): BucketError {
    const [[code = `status ${status}`], [message]] = [elements(xml, "Code"), elements(xml, "Message")];
    const isPassing = status >= 500 || status === 429 || PASSING.includes(code);
    return new BucketError(this.name, message ? `${message} (${code})` : code, isPassing, code);
  }
}
