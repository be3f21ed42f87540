import type { ApiCall } from "./call.ts";

/** Gives `work` a signal that fires when the client goes away. */
export async function whileConnected<T>(call: ApiCall, work: (gone: AbortSignal) => Promise<T>): Promise<T> {
  const { socket } = call.request;
  const departure = new AbortController();
  const depart = (): void => departure.abort();
  if (socket.destroyed) depart();
  socket.once("close", depart);
  try {
    return await work(departure.signal);
  } finally {
    socket.off("close", depart);
  }
}
