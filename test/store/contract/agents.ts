import { describe, expect, test } from "vitest";
import { attempt, created, head, idOf } from "../records.ts";

export function describeAgents(subject) {
  const signal = AbortSignal.timeout(600_000);

  describe("agents", () => {
    test("their queues and claims are found apart from the servers' own", async () => {
      const waiting = ["@db1 command", "@ command", "command"].map((executor, at) =>
        attempt(at + 1, { status: "queued", executor }),
      );
      const held = ["@db1", "@db2", "0server"].map((server, at) => attempt(at + 4, { status: "running", server }));
      await subject.write(created(head(1), [...waiting, ...held, attempt(7, { status: "queued", queue: "@worker" })]));
      const { agents } = subject.store;
      expect((await agents.readyQueues()).sort()).toEqual(["@ command", "@db1 command"]);
      expect([await agents.held("@db1"), (await agents.held()).length]).toEqual([
        [{ run: idOf(1), attempt: 4, server: "@db1" }],
        2,
      ]);
      expect(await subject.store.executingAttempts()).toMatchObject([{ server: "0server" }]);
    });

    test("the latest presence of each is kept", async () => {
      for (const [name, seenAt] of [
        ["a", 1],
        ["A", 2],
        ["a", 3],
      ])
        await subject.store.agents.note({ name, seenAt });
      expect([...(await subject.store.agents.presences("a")).values()]).toEqual([{ name: "a", seenAt: 3 }]);
      expect((await subject.store.agents.presences()).size).toBe(2);
    });

    test("a pipe's writer waits for its reader, who gets every piece in order", async () => {
      const { pipes } = subject.store;
      for (let n = 0; n < 16; n++) await pipes.put("p", n, `piece ${n}`, signal);
      await expect(pipes.put("p", 16, "too early", AbortSignal.timeout(1))).rejects.toThrow();
      const late = pipes.put("p", 16, "piece 16", signal);
      for (let n = 0; n <= 16; n++) expect(await pipes.take("p", n, signal)).toBe(`piece ${n}`);
      await late;
      expect([await pipes.list(), await pipes.drop("p"), await pipes.list()]).toEqual([["p"], undefined, []]);
    });
  });
}
