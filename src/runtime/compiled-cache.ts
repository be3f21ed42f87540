import { LRUCache } from "lru-cache";

/** What is compiled from definitions, by their ids. */
export class CompiledCache<T extends object> {
  private readonly kept: LRUCache<string, T>;
  /** What has been dropped is found for as long as a run holds it, so that large ones do not evict each other for ever. */
  private readonly held = new LRUCache<string, WeakRef<T>>({ max: 10_000 });
  private readonly underWay = new Map<string, Promise<T>>();

  constructor(private readonly maxBytes: number) {
    this.kept = new LRUCache({ maxSize: maxBytes });
  }

  get(id: string): T | undefined {
    return this.kept.get(id) ?? this.held.get(id)?.deref();
  }

  set(id: string, compiled: T, bytes: number): void {
    // The largest leaves room for small ones.
    this.kept.set(id, compiled, { size: Math.ceil(Math.min(bytes + 1, this.maxBytes * 0.75)) });
    this.held.set(id, new WeakRef(compiled));
  }

  /** The compiling of it that has begun, if any. */
  pending(id: string): Promise<T> | undefined {
    return this.underWay.get(id);
  }

  /** Callers that come together share the work. */
  async make(id: string, compile: () => Promise<T>, bytesOf: (compiled: T) => number): Promise<T> {
    const known = this.get(id) ?? this.pending(id);
    if (known) return known;
    const work = compile();
    this.underWay.set(id, work);
    try {
      const compiled = await work;
      this.set(id, compiled, bytesOf(compiled));
      return compiled;
    } finally {
      this.underWay.delete(id);
    }
  }
}
