import { connectTo } from "../../src/store/connect.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { describeStore } from "./contract.ts";

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  describeStore("the store's contract", async (defer) => {
    const url = await newDatabase(name, defer);
    return () => connectTo(url);
  });
});
