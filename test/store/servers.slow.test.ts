import { connectTo } from "../../src/store/connect.ts";
import { describeDatabases } from "../support/databases.ts";
import { describeStore } from "./contract.ts";
import { reusedDatabase } from "./reused-database.ts";

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  const emptied = reusedDatabase(name);
  async function open() {
    const url = await emptied();
    return () => connectTo(url);
  }
  describeStore("the store's contract", open, { isShared: true });
});
