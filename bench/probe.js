// Loaded into the server, to answer the benchmark's questions about its CPU time and memory.
process.on("message", () => process.send({ ...process.resourceUsage(), rss: process.memoryUsage.rss() }));
process.channel?.unref();
