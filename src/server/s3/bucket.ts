import { setTimeout as sleep } from "node:timers/promises";
import { BlobError, type Bytes } from "../../store/blobs/content.ts";
import type { Place } from "../../store/blobs/place.ts";
import { openNameless } from "../../tasks/spool.ts";
import { AHEAD, type Part, spooledParts } from "./parts.ts";
import { BucketError, elements, type S3Request, S3Requests } from "./requests.ts";

/** Before each further try of a request. */
const PAUSES_MS = [100, 400, 1000];
const TRIAL = { key: "health", freshMs: 5000, timeoutMs: 3000 };

/** Keeps each copy as the object `PREFIX/ID`. It touches no others, so several stores may share a prefix. */
export class Bucket implements Place {
  readonly name: string;
  private readonly requests: S3Requests;
  private trial: { atMs: number; trouble: Promise<string | undefined> } | undefined;

  constructor(
    location: string,
    private readonly spoolFolder?: string,
    private readonly pausesMs = PAUSES_MS,
  ) {
    this.requests = new S3Requests(location, process.env);
    this.name = this.requests.name;
  }

  async write(key: string, source: Bytes, signal?: AbortSignal): Promise<void> {
    const spool = await openNameless(this.spoolFolder);
    const sent: Promise<string>[] = [];
    let uploadId: string | undefined;
    try {
      for await (const part of spooledParts(source, spool)) {
        if (part.isLast && sent.length === 0) return void (await this.ask({ method: "PUT", key, signal, ...part }));
        uploadId ??= await this.beginParts(key, signal);
        const sending = this.sendPart({ method: "PUT", key, signal, query: { uploadId } }, sent.length + 1, part);
        sending.catch(() => {});
        sent.push(sending);
        await sent.at(-1 - AHEAD);
      }
      const body = `<CompleteMultipartUpload>${(await Promise.all(sent)).join("")}</CompleteMultipartUpload>`;
      await this.ask({ method: "POST", key, signal, query: { uploadId: uploadId ?? "" }, body });
    } finally {
      await Promise.allSettled(sent);
      await spool.close();
    }
  }

  private async beginParts(key: string, signal?: AbortSignal): Promise<string> {
    const { xml } = await this.ask({ method: "POST", key, signal, query: { uploads: "" } });
    return elements(xml, "UploadId")[0] ?? "";
  }

  /** Gives its entry in the list that completes the upload. */
  private async sendPart(request: S3Request, n: number, part: Part): Promise<string> {
    const { etag } = await this.ask({ ...request, ...part, query: { ...request.query, partNumber: String(n) } });
    return `<Part><PartNumber>${n}</PartNumber><ETag>${etag}</ETag></Part>`;
  }

  async *read(key: string, from: number, to: number, signal?: AbortSignal): Bytes {
    for (let tries = 0; from < to; tries++) {
      try {
        const headers = { range: `bytes=${from}-${to - 1}` };
        for await (const chunk of await this.requests.send({ method: "GET", key, headers, signal })) {
          [from, tries] = [from + chunk.length, 0];
          yield chunk;
        }
        if (from < to) throw new BlobError("damaged", `The object ${this.name}/${key} has lost its end.`);
      } catch (error) {
        if (error instanceof BucketError && /^(NoSuchKey|InvalidRange)$/.test(error.s3Code ?? ""))
          throw new BlobError("damaged", `The object ${this.name}/${key} has been deleted or changed.`);
        await this.pause(error instanceof BlobError ? error : this.requests.silence(error as Error), tries, signal);
      }
    }
  }

  async remove(key: string): Promise<boolean> {
    const { requests } = this;
    await requests.ask({ method: "DELETE", key });
    // The parts of an upload that was never completed take room too, and no listing of objects shows them.
    const { xml } = await requests.ask({ method: "GET", query: { uploads: "", prefix: requests.prefix + key } });
    for (const uploadId of elements(xml, "UploadId"))
      await requests.ask({ method: "DELETE", key, query: { uploadId } });
    return true;
  }

  trouble(): Promise<string | undefined> {
    if (!this.trial || performance.now() - this.trial.atMs > TRIAL.freshMs)
      this.trial = { atMs: performance.now(), trouble: this.tryWriting() };
    return this.trial.trouble;
  }

  private async tryWriting(): Promise<string | undefined> {
    const signal = AbortSignal.timeout(TRIAL.timeoutMs);
    try {
      for (const method of ["PUT", "DELETE"]) await this.requests.ask({ method, key: TRIAL.key, signal });
      return undefined;
    } catch (error) {
      return (error as Error).message;
    }
  }

  private async ask(request: S3Request): ReturnType<S3Requests["ask"]> {
    for (let tries = 0; ; tries++) {
      try {
        return await this.requests.ask(request);
      } catch (error) {
        await this.pause(error, tries, request.signal);
      }
    }
  }

  /** Throws the error, unless another try may go better. */
  private async pause(error: unknown, tries: number, signal?: AbortSignal): Promise<void> {
    const pauseMs = error instanceof BucketError && error.isPassing ? this.pausesMs[tries] : undefined;
    if (pauseMs === undefined) throw error;
    await sleep(pauseMs, undefined, { signal });
  }
}
