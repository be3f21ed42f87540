import { createParser } from "eventsource-parser";
import { useEffect, useState } from "react";
import type { PictureChange } from "../../../src/service/runs/picture/shape.ts";
import { ApiError, path } from "../../api/client.ts";
import { noteReachable } from "../../api/connection.ts";
import { inNamespace } from "../../api/namespace.ts";
import { queryClient, SESSION } from "../../api/queries.ts";
import { assembler, type Picture } from "./picture.ts";

const RETRY_MS = 1000;
/** The server writes at least every five seconds, so a longer silence is a connection that has died. */
const SILENCE_MS = 15_000;

type Followed = { picture?: Picture; error?: Error };

/** Follows a run while the page is in view. A browser has few connections to a server, so a hidden tab holds none. */
export function usePicture(id: string): Followed {
  const [followed, setFollowed] = useState<Followed>({});
  useEffect(() => {
    let following = new AbortController();
    const follow = (): void => {
      following.abort();
      following = new AbortController();
      if (!document.hidden) void keepFollowing(id, following.signal, setFollowed);
    };
    follow();
    document.addEventListener("visibilitychange", follow);
    return () => {
      following.abort();
      document.removeEventListener("visibilitychange", follow);
    };
  }, [id]);
  return followed;
}

async function keepFollowing(id: string, signal: AbortSignal, tell: (followed: Followed) => void): Promise<void> {
  while (!signal.aborted) {
    const assemble = assembler();
    try {
      await readEvents(path`/v1/runs/${id}/events`, signal, (change) => {
        const picture = assemble(change);
        if (picture) tell({ picture });
      });
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof ApiError && !error.isPassing) {
        if (error.status === 401) void queryClient.invalidateQueries({ queryKey: [SESSION] });
        return tell({ error });
      }
      noteReachable(false);
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** EventSource would hide why a stream was refused, and never notices one that has gone silent. */
async function readEvents(url: string, signal: AbortSignal, take: (change: PictureChange) => void): Promise<void> {
  const response = await fetch(inNamespace(url), { signal });
  if (!response.ok || !response.body) throw new ApiError(response.status, await response.json().catch(() => ({})));
  noteReachable(true);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const parser = createParser({ onEvent: ({ data }) => take(JSON.parse(data)) });
  for (;;) {
    const silence = setTimeout(() => {
      noteReachable(false);
      void reader.cancel();
    }, SILENCE_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;
    parser.feed(value);
  }
}
