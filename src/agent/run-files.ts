import type { ApiClient } from "../client/client.ts";
import type { Claim } from "../service/agents/protocol.ts";
import { type Bytes, verified } from "../store/blobs/content.ts";
import type { RunFiles } from "../tasks/run-files.ts";
import type { Link } from "./link.ts";

export type Transfers = Pick<ApiClient, "upload" | "download">;

/** The files of a claim's run. After a cut connection an upload starts again, and a download goes on where it was. */
export function filesOnServer(link: Link, server: Transfers, claim: Claim, signal: AbortSignal): RunFiles {
  async function* download(sha256: string): Bytes {
    let [offset, chunks] = [0, undefined as AsyncIterator<Uint8Array> | undefined];
    const next = (): Promise<IteratorResult<Uint8Array>> => {
      chunks ??= server.download("/v1/agent/blob", { ...claim, sha256, offset }, signal)[Symbol.asyncIterator]();
      return chunks.next().catch((error: unknown) => {
        chunks = undefined;
        throw error;
      });
    };
    try {
      for (let step = await link.insist(next, signal); !step.done; step = await link.insist(next, signal)) {
        offset += step.value.length;
        yield step.value;
      }
    } finally {
      await chunks?.return?.();
    }
  }
  return {
    keep: (open) => link.insist(() => server.upload(open(), signal, claim), signal),
    read: (sha256) => verified(download(sha256), sha256),
  };
}
