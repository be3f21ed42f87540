import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { build } from "../../scripts/build.js";
import { connect, type OpenOptions, open } from "../../src/library/index.ts";
import { type Defer, tempFolder } from "../support/folder.ts";

// The console's files and the threads of scripts are the built ones.
await build();

export function notebook() {
  const notes: unknown[] = [];
  return { notes, log: { warn: (text: string) => notes.push(text), error: (error: unknown) => notes.push(error) } };
}

export async function embedded(options: OpenOptions = {}, defer: Defer = onTestFinished) {
  const [{ notes, log }, data] = [notebook(), options.data ?? tempFolder({}, defer)];
  const baton = await open({ db: ":memory:", log, ...options, data });
  defer(() => baton.close({ drainMs: 0 }));
  return { baton, notes, data };
}

/** A client, over HTTP, of a server in this process. */
export async function remote(options: OpenOptions = {}, defer: Defer = onTestFinished) {
  const { baton: server, data } = await embedded({ listen: { port: 0 }, ...options }, defer);
  const key = readFileSync(join(data, "admin.key"), "utf8");
  return { ...(await clientOf(server.url, key, defer)), server, data, key };
}

export async function clientOf(url, key, defer: Defer = onTestFinished) {
  const { notes, log } = notebook();
  const baton = await connect({ url, key, log });
  defer(() => baton.close({ drainMs: 0 }));
  return { baton, notes };
}

export function deferred<T = unknown>() {
  let resolve: (value?: T) => void;
  const promise = new Promise<T>((given) => (resolve = given));
  return { promise, resolve };
}

/** A function that runs until its signal fires. `begun` gives its task, and `why` the signal's code. */
export function endless() {
  const [begun, why] = [deferred(), deferred()];
  async function perform(_input, task) {
    begun.resolve(task);
    await once(task.signal, "abort");
    why.resolve(task.signal.reason.code);
    throw task.signal.reason;
  }
  return { perform, begun: begun.promise, why: why.promise };
}

/** Starts a flow of one task on the queue of the flow's own name, which gets the input `value`. */
export async function startTask(baton, name, { value = null, more = "", lease = "1h" } = {}) {
  const worker = `{ queue: "${name}", input: "\${{ inputs }}", lease: ${lease} }`;
  const text = `inputs: { value: {} }\ntasks: { only: { worker: ${worker}, ${more} } }\noutputs: { of: "\${{ tasks.only.output }}" }`;
  await baton.load({ name, text });
  return (await baton.start(name, { value })).id;
}
