import { describe } from "vitest";

// One file for the runner, since each that it starts would load the whole server again.
describe("the calls", async () => void (await import("./calls.ts")));
describe("the operators' calls", async () => void (await import("./operations.ts")));
describe("on a virtual clock", async () => void (await import("./virtual-clock.ts")));
describe("with the types of flows", async () => void (await import("./flow-types.ts")));
describe("inside a program", async () => void (await import("./embedded.ts")));
describe("as a client", async () => void (await import("./remote.ts")));
describe("the built package", async () => void (await import("./package.ts")));
