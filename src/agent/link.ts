import { setTimeout as sleep } from "node:timers/promises";
import { Redial } from "../client/redial.ts";
import type { AnswerOf, Ask, RequestOf, Route } from "../client/routes.ts";

const PAUSE_MS = { least: 100, most: 2000 };
const ANSWER_MS = 60_000;
/** Too slow, and too many. Other refusals would only be repeated. */
const PASSING = [408, 429];
/** The server keeps these waiting, so silence says nothing about their connections. */
const WAITING: AgentRoute[] = ["POST /v1/agent/orders", "POST /v1/agent/piece"];
export const TOO_LARGE = 413;
/** How often a proxy may refuse one request while it lets others through. */
const MAX_SINGLED_OUT = 3;

export type AgentRoute = Extract<Route, `POST /v1/agent/${string}`>;

/** What a call to the server rejects with. */
export interface Failure extends Error {
  /** Set if anything answered. */
  status?: number;
  /** What answered was not Baton. */
  isForeign?: boolean;
  code?: string;
}

/** The agent's way to the server, which outlasts outages. */
export class Link {
  private readonly redial = new Redial();
  private isDown = false;
  private answers = 0;

  constructor(
    private readonly post: Ask<AgentRoute>,
    private readonly note: (text: string) => void,
  ) {}

  /** Asks until there is an answer or a refusal, or the signal fires. `body` is made anew for each try. */
  async ask<At extends AgentRoute>(
    at: At,
    body: () => RequestOf<At>,
    signal: AbortSignal,
    answerMs: number = ANSWER_MS,
  ): Promise<AnswerOf<At>> {
    const send = (cut: AbortSignal, isNewConnection: boolean): Promise<AnswerOf<At>> =>
      this.post(at, body(), cut, isNewConnection);
    const doubt = WAITING.includes(at) ? undefined : { probe: (cut: AbortSignal) => send(cut, true) };
    return this.insist(async () => {
      const over = new AbortController();
      const giveUp = (): void => over.abort();
      const timer = setTimeout(giveUp, answerMs);
      signal.addEventListener("abort", giveUp);
      try {
        return await this.redial.send(send, over.signal, doubt);
      } finally {
        clearTimeout(timer);
        signal.removeEventListener("abort", giveUp);
      }
    }, signal);
  }

  /** Repeats a call to the server in the same way, with no limit on how long it takes. */
  async insist<T>(call: () => Promise<T>, signal: AbortSignal): Promise<T> {
    // For each refusal by a proxy, how many other requests had been answered by then.
    const refusedAt = new Set<number>();
    for (let pauseMs = PAUSE_MS.least; ; pauseMs = Math.min(pauseMs * 2, PAUSE_MS.most)) {
      signal.throwIfAborted();
      try {
        const answer = await call();
        if (this.isDown) this.note("The server answers again.");
        this.isDown = false;
        this.answers++;
        return answer;
      } catch (error) {
        if (signal.aborted || this.isFinal(error as Failure, refusedAt)) throw error;
        if (!this.isDown) this.note(`${(error as Error).message} Commands go on, and the agent keeps trying.`);
        this.isDown = true;
      }
      // Agents that lost the server together must not all come back at once.
      await sleep(pauseMs * (0.5 + Math.random()), undefined, { signal });
    }
  }

  private isFinal({ status = 503, isForeign, code }: Failure, refusedAt: Set<number>): boolean {
    // The agent could not read its own file, or the server has given up on its bucket.
    if (code === "invalid" || (status === 502 && !isForeign)) return true;
    if (status >= 500 || PASSING.includes(status)) return false;
    if (!isForeign || status === TOO_LARGE || this.answers === 0) return true;
    // Some proxies answer 404 for as long as they have no server, so a refusal of every request is an outage.
    return refusedAt.add(this.answers).size > MAX_SINGLED_OUT;
  }
}
