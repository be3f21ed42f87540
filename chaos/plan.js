import { createHash } from "node:crypto";
import { SERVERS } from "./cluster.js";

const RUNS_PER_FAULT = 250;
const LEAST_FAULTS = 5;
const FAULTS_PER_DATABASE_CRASH = 10;
const MESSAGES_PER_FAULT = 1000;

const drawnFrom =
  (seed) =>
  (limit, ...topic) =>
    createHash("sha256").update(`${seed} ${topic}`).digest().readUInt32BE() % limit;

/**
 * Each fault has a stretch of the starts to itself, and strikes in its first half, so that it always meets load.
 * One without a server is a crash of the database.
 */
export function planFaults(runs, seed) {
  const below = drawnFrom(seed);
  const count = Math.max(LEAST_FAULTS, Math.round(runs / RUNS_PER_FAULT));
  const databaseTurn = 1 + below(LEAST_FAULTS - 1, "database");
  const boundary = (index) => Math.round((runs * index) / count);
  return Array.from({ length: count }, (_, index) => ({
    server: index % FAULTS_PER_DATABASE_CRASH === databaseTurn ? undefined : below(SERVERS, "server", index),
    afterStarts: Math.min(
      boundary(index) + 1 + below(Math.ceil(runs / count / 2), "moment", index),
      boundary(index + 1),
    ),
    untilStarts: boundary(index + 1),
  }));
}

/** The server that reads a broker, and that broker, are killed in turn, each once so many runs have started. */
export function planBrokerFaults(messages, seed) {
  const count = Math.max(2, Math.round(messages / MESSAGES_PER_FAULT));
  const stretch = messages / (count + 1);
  return Array.from({ length: count }, (_, index) => ({
    target: index % 2 ? "broker" : "reader",
    afterStarts: Math.floor(stretch * (index + 0.5)) + drawnFrom(seed)(Math.ceil(stretch / 2), "moment", index),
  }));
}
