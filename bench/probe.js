// Loaded into the server, to answer the benchmark's questions about its CPU time and memory.
import { getHeapSpaceStatistics } from "node:v8";

const youngBytes = () =>
  getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space").physical_space_size;
process.on("message", () =>
  process.send({ ...process.resourceUsage(), rss: process.memoryUsage.rss(), youngBytes: youngBytes() }),
);
process.channel?.unref();
