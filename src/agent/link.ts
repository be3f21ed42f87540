import { setTimeout as sleep } from "node:timers/promises";

const PAUSE_MS = { least: 100, most: 3000 };
const ANSWER_MS = 60_000;
/** Too slow, and too many. Other refusals would only be repeated. */
const PASSING = [408, 429];

/** Rejects with an error that has a `status`, if it was Baton that answered. */
export type Post = (path: string, body: unknown, signal: AbortSignal) => Promise<unknown>;

function statusOf(error: unknown): number | undefined {
  return (error as { status?: number }).status;
}

/** The agent's way to the server, which outlasts outages. */
export class Link {
  private readonly post: Post;
  private readonly note: (text: string) => void;
  private isDown = false;

  constructor(post: Post, note: (text: string) => void) {
    this.post = post;
    this.note = note;
  }

  /** Asks until there is an answer or a refusal, or the signal fires. `body` is made anew for each try. */
  async ask<T>(route: string, body: () => unknown, signal: AbortSignal, answerMs: number = ANSWER_MS): Promise<T> {
    for (let pauseMs = PAUSE_MS.least; ; pauseMs = Math.min(pauseMs * 2, PAUSE_MS.most)) {
      signal.throwIfAborted();
      const over = new AbortController();
      const giveUp = (): void => over.abort();
      const timer = setTimeout(giveUp, answerMs);
      signal.addEventListener("abort", giveUp);
      try {
        const answer = await this.post(`/v1/agent/${route}`, body(), over.signal);
        if (this.isDown) this.note("The server answers again.");
        this.isDown = false;
        return answer as T;
      } catch (error) {
        const status = statusOf(error) ?? 503;
        if (signal.aborted || (status < 500 && !PASSING.includes(status))) throw error;
        if (!this.isDown) this.note(`${(error as Error).message} Commands go on, and the agent keeps trying.`);
        this.isDown = true;
      } finally {
        clearTimeout(timer);
        signal.removeEventListener("abort", giveUp);
      }
      // Agents that lost the server together must not all come back at once.
      await sleep(pauseMs * (0.5 + Math.random()), undefined, { signal });
    }
  }
}
