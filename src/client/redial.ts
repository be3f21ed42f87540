/** How late an answer is before its connection is in doubt, and how often a new one is then tried. */
const DOUBT_MS = 2000;

interface Doubt {
  /** How long the server may rightly keep the request waiting. */
  waitMs?: number;
  /** Sends, on a new connection, a request that is harmless beside this one and that a server would answer after it. */
  probe(signal: AbortSignal): Promise<unknown>;
}

/**
 * Gets requests off connections that have gone silent. It probes for one late request at a time, so a server that is only
 * slow gets little more to do. If a probe is answered first, all that was sent before it is sent again.
 */
export class Redial {
  /** Aborting one has its request sent again. */
  private readonly pending = new Set<AbortController>();
  private readonly late = new Map<AbortController, Doubt>();
  private probing: NodeJS.Timeout | undefined;

  constructor(private readonly doubtMs = DOUBT_MS) {}

  /** `call` must be safe to repeat. */
  async send<T>(
    call: (signal: AbortSignal, isNewConnection: boolean) => Promise<T>,
    signal: AbortSignal | undefined,
    doubt?: Doubt,
  ): Promise<T> {
    for (let isAgain = false; ; isAgain = true) {
      signal?.throwIfAborted();
      const request = new AbortController();
      const follow = (): void => request.abort(signal?.reason);
      signal?.addEventListener("abort", follow);
      const timer = doubt && setTimeout(() => this.doubt(request, doubt), (doubt.waitMs ?? 0) + this.doubtMs);
      this.pending.add(request);
      try {
        return await call(request.signal, isAgain);
      } catch (error) {
        if (signal?.aborted || !request.signal.aborted) throw error;
      } finally {
        clearTimeout(timer);
        signal?.removeEventListener("abort", follow);
        this.pending.delete(request);
        // This ends its probes.
        if (this.late.delete(request)) request.abort();
      }
    }
  }

  private doubt(request: AbortController, doubt: Doubt): void {
    this.late.set(request, doubt);
    if (!this.probing) this.probe();
  }

  private probe(): void {
    const [oldest] = this.late;
    this.probing = oldest && setTimeout(() => this.probe(), this.doubtMs).unref();
    if (!oldest) return;
    const [[request, { probe }], before] = [oldest, [...this.pending]];
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), 2 * this.doubtMs).unref();
    const resend = (): void => {
      if (this.pending.has(request)) for (const other of before) if (this.pending.has(other)) other.abort();
    };
    probe(AbortSignal.any([request.signal, over.signal]))
      .then(resend, ({ status = 503 }: { status?: number }) => status < 500 && resend())
      .finally(() => clearTimeout(timer));
  }
}
