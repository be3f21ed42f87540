import { join } from "node:path";
import { temporaryDatabase } from "../../database.js";
import { watchGrowth } from "../../store-size.js";
import { withWorkerProcess } from "../worker-process.js";

/** DBOS is a library, so its worker is all there is of it. It gets a new database on the PostgreSQL server at `db`. */
export async function withDbos(db, work) {
  const { url, drop } = await temporaryDatabase(db);
  const serve = async (play) => work({ play, grownBytes: await watchGrowth({ url }) });
  return withWorkerProcess(join(import.meta.dirname, "worker.js"), [url], serve).finally(drop);
}
