import { describe } from "vitest";

// One file for the runner, since each that it starts would load the whole server again.
describe("the calls", async () => void (await import("./calls.ts")));
describe("inside a program", async () => void (await import("./embedded.ts")));
describe("as a client", async () => void (await import("./remote.ts")));
describe("the built package", async () => void (await import("./package.ts")));
