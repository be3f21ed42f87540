import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { QuickJSFFI } from "@jitl/quickjs-wasmfile-release-sync/ffi";
import {
  newQuickJSWASMModuleFromVariant,
  type QuickJSContext,
  type QuickJSEmscriptenModule,
  type QuickJSHandle,
} from "quickjs-emscripten-core";
import { PRELUDE } from "./prelude.ts";

type Functions = Record<string, (...args: number[]) => unknown>;

// Node's types leave WebAssembly to the DOM's.
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer; grow(): void };
  Instance: new (compiled: object, imports: object) => { exports: Functions };
  compile(bytes: Uint8Array): Promise<object>;
};

// Facts of the pinned build. Its memory holds static data, then the C stack, then the heap.
const BUILD = "@jitl/quickjs-wasmfile-release-sync";
const PAGE_BYTES = 65_536;
const MIN_PAGES = 256;
const MAX_PAGES = 32_768;
const C_STACK_BYTES = 5 * 1024 * 1024;
const TM_GMTOFF_OFFSET = 36;
const INSTRUCTIONS_PER_POLL = 10_000;

const SCRIPT_STACK_BYTES = 256 * 1024;

export interface Job {
  /** What the prelude's `prepare` reads. */
  text: string;
  nowMs: number;
  heapBytes: number;
  /** QuickJS counts jumps and calls. */
  instructions: number;
}

export type Ending =
  { kind: "returned" | "threw"; text: string } | { kind: "exhausted"; resource: "instructions" | "memory" | "stack" };

/**
 * QuickJS in a memory of fixed size, since its own limit misses large allocations. Every job starts from a copy of that
 * memory as it was before any script ran. So nothing is ever freed, and no failure can affect the next job.
 */
export class Interpreter {
  private readonly memory: InstanceType<typeof WebAssembly.Memory>;
  private readonly image: { start: number; bytes: Uint8Array }[] = [];
  private imports: object = {};
  private exports: Functions = {};
  private module!: QuickJSEmscriptenModule;
  private context!: QuickJSContext;
  private prelude!: QuickJSHandle;
  private freeBytes = 0;
  private nowMs = 0;
  /** How many instructions the last job ran, rounded down to a poll. */
  instructionsRun = 0;
  private instructionsLeft = Number.POSITIVE_INFINITY;
  private isOutOfMemory = false;
  private wasCutShort = false;

  static async load(heapBytes: number): Promise<Interpreter> {
    const compiled = await WebAssembly.compile(await readFile(createRequire(import.meta.url).resolve(`${BUILD}/wasm`)));
    const interpreter = new Interpreter(compiled, heapBytes);
    await interpreter.boot();
    return interpreter;
  }

  private constructor(
    private readonly compiled: object,
    heapBytes: number,
  ) {
    const wanted = Math.ceil((C_STACK_BYTES + heapBytes) / PAGE_BYTES) + 16;
    const pages = Math.min(Math.max(wanted, MIN_PAGES), MAX_PAGES);
    this.memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    this.memory.grow = (): void => {
      this.isOutOfMemory = true;
      throw new RangeError("The sandbox's memory is full");
    };
  }

  run(job: Job): Ending {
    this.reset(job);
    try {
      this.wasCutShort = true;
      const ending = this.execute(job);
      this.wasCutShort = false;
      return ending;
    } catch (error) {
      if (this.isOutOfMemory) return { kind: "exhausted", resource: "memory" };
      // Some recursion inside QuickJS uses up Node's stack before its own.
      if (error instanceof RangeError) return { kind: "exhausted", resource: "stack" };
      throw error;
    }
  }

  private execute(job: Job): Ending {
    const { context, prelude } = this;
    let result = context.callMethod(prelude, "prepare", [context.newString(job.text)]);
    if (!result.error) {
      this.instructionsLeft = job.instructions;
      result = context.callMethod(prelude, "run");
      if (this.instructionsLeft < 0) return { kind: "exhausted", resource: "instructions" };
      this.instructionsLeft = Number.POSITIVE_INFINITY;
    }
    if (!result.error) result = context.callMethod(prelude, "encode", [result.value]);
    if (!result.error) return { kind: "returned", text: context.getString(result.value) };
    return { kind: "threw", text: context.getString(context.callMethod(prelude, "describe", [result.error]).unwrap()) };
  }

  private reset(job: Job): void {
    // A call that never returned has left the C stack pointer, which is not in the memory, somewhere deep.
    if (this.wasCutShort) this.exports = new WebAssembly.Instance(this.compiled, this.imports).exports;
    for (const { start, bytes } of this.image) this.module.HEAPU8.set(bytes, start);
    this.nowMs = job.nowMs;
    this.instructionsRun = 0;
    this.instructionsLeft = Number.POSITIVE_INFINITY;
    this.isOutOfMemory = false;
    // Takes away what this job may not have.
    if (this.freeBytes - job.heapBytes > PAGE_BYTES) this.module._malloc(this.freeBytes - job.heapBytes);
  }

  private async boot(): Promise<void> {
    const { default: loadModule } = await import(`${BUILD}/emscripten-module`);
    this.module = await loadModule({
      wasmMemory: this.memory,
      instantiateWasm: (imports: Record<string, Functions>, done: (instance: { exports: Functions }) => void) =>
        done({ exports: this.link(imports) }),
    });
    const heapStart = this.module._malloc(1);
    const quickJs = await newQuickJSWASMModuleFromVariant({
      type: "sync",
      importFFI: async () => QuickJSFFI,
      importModuleLoader: async () => async () => this.module,
    });
    const runtime = quickJs.newRuntime();
    runtime.setMaxStackSize(SCRIPT_STACK_BYTES);
    runtime.setInterruptHandler(() => {
      this.instructionsLeft -= INSTRUCTIONS_PER_POLL;
      this.instructionsRun += INSTRUCTIONS_PER_POLL;
      return this.instructionsLeft < 0 || this.isOutOfMemory;
    });
    this.context = runtime.newContext();
    this.prelude = this.context.evalCode(PRELUDE, "prelude", { type: "global" }).unwrap();

    // No gap in the heap is this large, so the block lies past everything in use.
    const heapEnd = this.module._malloc(4 * PAGE_BYTES);
    this.module._free(heapEnd);
    this.freeBytes = this.memory.buffer.byteLength - heapEnd;
    const keep = (start: number, end: number): void => {
      this.image.push({ start, bytes: this.module.HEAPU8.slice(start, end) });
    };
    keep(0, heapStart - C_STACK_BYTES);
    keep(heapStart - PAGE_BYTES, heapEnd + PAGE_BYTES);
  }

  /** Gives QuickJS the job's clock in UTC, and returns exports that follow the instance when it is replaced. */
  private link(imports: Record<string, Functions>): Functions {
    const localtime = (_seconds: number, tm: number): void =>
      new DataView(this.memory.buffer).setInt32(tm + TM_GMTOFF_OFFSET, 0);
    replaceImport(imports, /\bDate\.now\(\)$/, () => this.nowMs);
    replaceImport(imports, /\.getSeconds\(\)/, localtime);
    this.imports = imports;
    this.exports = new WebAssembly.Instance(this.compiled, this.imports).exports;
    const forward =
      (name: string) =>
      (...args: number[]): unknown => {
        const result = this.exports[name]?.(...args);
        // The bindings would go on with the null pointer of a failed allocation.
        if (this.isOutOfMemory) throw new RangeError("The sandbox's memory is full");
        return result;
      };
    return Object.fromEntries(Object.keys(this.exports).map((name) => [name, forward(name)]));
  }
}

/** The names of imports are minified, and differ from build to build. So one is found by what its source calls. */
function replaceImport(imports: Record<string, Functions>, calls: RegExp, replacement: Functions[string]): void {
  const [found, ...others] = Object.values(imports).flatMap((host) =>
    Object.keys(host).flatMap((name) => (calls.test(String(host[name])) ? { host, name } : [])),
  );
  if (!found || others.length > 0) throw new Error(`${BUILD} must have exactly one import that matches ${calls}`);
  found.host[found.name] = replacement;
}
