import { expect, test } from "vitest";
import { failed, ok, play } from "../engine/harness.ts";
import { problemsOf } from "./problems.ts";

const task = (more, verb = "run: x") => `tasks: { a: { ${verb}, ${more} } }`;

async function delays(retry) {
  const { attempts } = await play(task(`retry: { attempts: 40, ${retry} }`), { replies: { a: failed() } });
  return attempts.slice(1).map(({ enteredAt, createdAt }) => enteredAt - createdAt);
}

test("jitter varies delays either way, the same each time, and never past max_delay", async () => {
  const varied = await delays("delay: 10s, jitter: 20%");
  expect(varied.filter((ms) => ms < 8000 || ms > 12_000)).toEqual([]);
  expect([varied.some((ms) => ms < 9000), varied.some((ms) => ms > 11_000)]).toEqual([true, true]);
  expect(await delays("delay: 10s, jitter: 20%")).toEqual(varied);
  const capped = await delays("delay: 10s, backoff: 2, max_delay: 10s, jitter: 50%");
  expect([Math.max(...capped) <= 10_000, new Set(capped).size > 30]).toEqual([true, true]);
});

test("retry.if sees the attempt that failed, and a broken one fails the run", async () => {
  const replies = { a: [failed("busy"), failed("busy"), failed("denied"), ok()] };
  const { story, head } = await play(task(`retry: { attempts: 9, if: tasks.a.error == "busy" }`), { replies });
  expect([story, head.error]).toEqual(["a:failed a:failed a:failed", "denied"]);
  const broken = await play(task("retry: { attempts: 9, if: tasks.a.error }"), { replies });
  expect(broken.head.error).toContain("must give true or false");
});

test("a task whose worker fell silent is delivered again, whatever retry.if says", async () => {
  const replies = { a: [ok({}, 5000), ok()] };
  const { story } = await play(task("retry: { attempts: 2, if: false }", "worker: { queue: q, lease: 1s }"), {
    replies,
  });
  expect(story).toBe("a:failed a:succeeded");
});

test.each([
  ["retry: { attempts: 2, jitter: 0.2 }", "a share from 0% to 100%"],
  ["retry: { attempts: 2, jitter: 120% }", "a share from 0% to 100%"],
  ["retry: { attempts: 2, if: tasks.b.error }", 'Unknown task "b"'],
  ["retry: { attempts: 2, if: 1 + }", "Invalid JavaScript"],
  ["rate: { name: r, limit: 0, per: 1s }", "a whole number, 1 or more"],
  ["rate: { name: r, limit: 1, per: 0s }", "longer than zero"],
  ["rate: { limit: 1, per: 1s }", '"name"'],
  ['rate: { name: "${{ secrets.key }}", limit: 1, per: 1s }', "A secret would be stored"],
  ["priority: 1.5", "a whole number"],
])("%s is refused", (text, message) => {
  expect(problemsOf(task(text))).toMatchObject([{ message: expect.stringContaining(message) }]);
});
