import { EXECUTOR_NAMES } from "../../src/conductor/tasks/executed.ts";

/** Stand-ins that make the promises of the real executors, and take virtual time. */
export function fakeExecutors(world, server) {
  const { random, auditor } = world;

  function work(input, signal, context) {
    return new Promise((resolve) => {
      const outcome = random.chance(0.15)
        ? { status: "failed", error: "It broke" }
        : { status: "succeeded", output: {} };
      if (input.run !== "hang") server.link.after(random.spread(1500), () => resolve(outcome));
      if (random.chance(0.1)) void context.log("stdout", "a line\n");
      signal.addEventListener("abort", () => {
        world.count("execution stopped");
        server.link.after(random.spread(200), () => resolve({ status: "canceled" }));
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
