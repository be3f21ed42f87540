import { describe, expect, test } from "vitest";
import { created, head, idOf, logEntry, revised } from "../records.ts";

export function describeLogs(subject) {
  const run = idOf(1);

  describe("logs", () => {
    test("entries are numbered across commits, and read by run or by attempt", async () => {
      const entries = [logEntry("a\0\ud800"), logEntry("b", 2), logEntry("")];
      await subject.write(created(head(1), [], { logs: entries.slice(0, 2) }));
      await subject.write(created(head(2), [], { logs: [logEntry("other run")] }));
      await subject.write(revised(head(1), 2, { logCount: 3, logs: entries.slice(2) }));
      const [a, b, c] = entries.map((entry, index) => ({ n: index + 1, ...entry }));
      expect(await subject.store.readLogs({ run, after: 0 })).toEqual([a, b, c]);
      expect(await subject.store.readLogs({ run, after: 1 })).toEqual([b, c]);
      expect(await subject.store.readLogs({ run, attempt: 1, after: 0 })).toEqual([a, c]);
      expect(await subject.read(1)).toMatchObject({ version: 2, logCount: 3 });
    });

    test("an attempt's size is counted in bytes", async () => {
      await subject.write(created(head(1), [], { logs: [logEntry("é😀"), logEntry("ab"), logEntry("c", 2)] }));
      const sizes = await Promise.all([1, 2, 3].map((attempt) => subject.store.logBytes({ run, attempt })));
      expect(sizes).toEqual([8, 1, 0]);
    });

    test.each([
      { count: 2500, bytes: 1, pages: [1000, 1000, 500] },
      { count: 5, bytes: 600_000, pages: [2, 2, 1] },
      { count: 2, bytes: 2_000_000, pages: [1, 1] },
    ])("$count entries of $bytes bytes come in pages of $pages", async ({ count, bytes, pages }) => {
      await subject.write(created(head(1), [], { logs: Array(count).fill(logEntry("x".repeat(bytes))) }));
      let after = 0;
      for (const length of [...pages, 0]) {
        const page = await subject.store.readLogs({ run, after });
        expect(page.map(({ n }) => n)).toEqual(Array.from({ length }, (_, index) => after + index + 1));
        after += length;
      }
      const last = await subject.store.readLogs({ run, after: 0, isLast: true });
      expect([last.length, last.at(-1).n]).toEqual([pages[0], count]);
    });
  });
}
