import { type Connection, relayed } from "../database.ts";

/**
 * Nothing is sent after a statement has failed, even if the work catches the error. The transaction may be over by then:
 * MySQL and SQLite would commit each further statement by itself, and PostgreSQL answers COMMIT as if all were well.
 */
export async function runWatched<T>(connection: Connection, work: (connection: Connection) => Promise<T>) {
  let hasWritten = false;
  let failure: unknown;
  const watched = relayed(async (send, isWrite) => {
    if (failure) throw failure;
    hasWritten ||= isWrite;
    try {
      return await send(connection);
    } catch (error) {
      failure = error;
      throw error;
    }
  });
  const result = await work(watched);
  if (failure) throw failure;
  return { result, hasWritten };
}
