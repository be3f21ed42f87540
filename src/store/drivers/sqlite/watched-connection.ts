import { type Connection, relayed } from "../../database.ts";

/**
 * Nothing is run after a statement has failed, even if the work catches the error. The transaction may be over by then,
 * and each further statement would commit by itself.
 */
export async function runWatched<T>(connection: Connection, work: (connection: Connection) => Promise<T>): Promise<T> {
  let failure: unknown;
  const watched = relayed(async (send) => {
    if (failure) throw failure;
    try {
      return await send(connection);
    } catch (error) {
      failure = error;
      throw error;
    }
  });
  const result = await work(watched);
  if (failure) throw failure;
  return result;
}
