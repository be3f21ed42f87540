import { EXECUTOR_NAMES } from "../../src/conductor/tasks/executed.ts";

/** Stand-ins that make the promises of the real executors, and take virtual time. */
export function fakeExecutors(world, server) {
  const { random, auditor, scheduler } = world;

  function work(input, signal, context) {
    return new Promise((resolve) => {
      const outcome = random.chance(0.15)
        ? { status: "failed", error: "It broke" }
        : { status: "succeeded", output: {} };
      const execution = auditor.executing(context.attemptId, server);
      // The work is outside the server, so it also ends while that is frozen.
      function end() {
        if (signal.aborted || server.isDead) return;
        if (server.isCutOff && random.chance(0.8)) return scheduler.after(10_000, end);
        Object.assign(execution, { isGoing: false, outcome });
        server.link.after(0, () => resolve(outcome));
      }
      if (input.run !== "hang") scheduler.after(random.spread(1500), end);
      if (random.chance(0.1)) void context.log("stdout", "a line\n");
      signal.addEventListener("abort", () => {
        world.count("execution stopped");
        server.link.after(random.spread(200), () => {
          execution.isGoing = false;
          resolve(execution.outcome ?? { status: "canceled" });
        });
      });
    });
  }

  const executor = ({ repeatable, recover }) => ({
    slots: world.plan.slots,
    repeatable,
    recover,
    async run(input, signal, context) {
      server.executions++;
      try {
        if (recover) await context.keep({ group: 1 });
        if (signal.aborted) return { status: "canceled" };
        auditor.began(context.attemptId, repeatable);
        // Only the fence stops this command, which has a retry and no timeout.
        world.faults.mayCutOff(server, input.run === "settle" ? 0.8 : 0.08);
        return await work(input, signal, context);
      } finally {
        server.executions--;
      }
    },
  });

  return {
    command: executor({ repeatable: false, recover: () => world.scheduler.sleep(random.spread(200), server) }),
    http: executor({ repeatable: false }),
    script: executor({ repeatable: true }),
    [EXECUTOR_NAMES.HTTP]: executor({ repeatable: true }),
  };
}
