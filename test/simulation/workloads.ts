const CALLED = "triggers: { called: { workflow: {} } }";

/** A task with `timeout` and the command `hang` ends only by being stopped. No expression here needs the sandbox. */
export const FLOWS = {
  chain: `
tasks:
  first: { worker: { queue: work, lease: 1s }, retry: { attempts: 2, delay: 100ms } }
  rest: { delay: 200ms }
  second: { run: build, retry: { attempts: 2 } }`,
  executors: `
tasks:
  request: { http: "http://localhost/", retry: { attempts: 2, delay: 50ms } }
  compute: { script: return 1 }
  stuck: { run: hang, timeout: 700ms }
  cleanup: { run: clean }
edges:
  - request -> compute -> stuck
  - { from: stuck, on: failed, to: cleanup }`,
  race: `
tasks:
  fan: { split: {} }
  a: { worker: { queue: work, lease: 1s } }
  b: { run: hang, timeout: 2s }
  c: { call: leaf }
  first: { join: { split: fan, need: any } }
edges: [fan -> a -> first, fan -> b -> first, fan -> c -> first]`,
  both: `
tasks:
  fan: { split: {} }
  a: { script: return 1 }
  b: { http: "http://localhost/" }
  c: { run: build }
  all: { join: fan }
edges: [fan -> a -> all, fan -> b -> all, fan -> c -> all]`,
  cycle: `
vars: { again: true }
tasks:
  fetch: { worker: { queue: work, lease: 1s } }
  rest: { delay: 50ms }
edges:
  - fetch -> rest
  - { from: rest, if: vars.again, to: fetch, set: { again: false } }`,
  calls: `
tasks:
  aside: { call: { flow: leaf, wait: false } }
  child: { call: leaf, timeout: 400ms, retry: { attempts: 2 } }`,
  impatient: `
tasks:
  child: { call: leaf, timeout: 5ms, retry: { attempts: 3 } }`,
  items: `
tasks:
  all:
    each:
      in: [1, 2, 3]
      parallel: 2
      tasks:
        item: { run: build, lock: { name: disk, slots: 2 } }
    timeout: 1s
    finally:
      tidy: { run: clean }`,
  guarded: `
lock: deploy
timeout: 2s
tasks:
  steps:
    group:
      tasks:
        fetch: { worker: { queue: work, lease: 1s } }
        child: { call: leaf }
finally:
  report: { script: return 1 }`,
  punctual: `
timeout: 3s
tasks:
  own: { run: pay, timeout: 600ms, retry: { attempts: 2 } }
  around: { group: { tasks: { inner: { run: pay } } }, timeout: 600ms, retry: { attempts: 2 } }`,
  careful: `
tasks:
  first: { run: settle, lock: ledger, retry: { attempts: 2 } }
  second: { run: settle, retry: { attempts: 2 } }`,
  paced: `
rate: { name: starts, limit: 2, per: 500ms }
priority: 1
tasks:
  ask: { worker: { queue: work, lease: 1s }, rate: &partner { name: partner, limit: 2, per: 400ms }, priority: 2 }
  note: { set: { noted: true }, rate: *partner }
  send:
    run: build
    lock: ledger
    rate: *partner
    retry: { attempts: 2, delay: 50ms, jitter: 50%, if: tasks.send.status == "failed" }`,
  saga: `
timeout: 4s
tasks:
  undoable_first: { worker: { queue: work, lease: 1s }, undo: &undo { back: { run: back, retry: { attempts: 2 } } } }
  undoable_call: { call: saga_leaf }
  fan: { split: {} }
  items:
    each:
      in: [1, 2, 3]
      parallel: 2
      tolerate: 1
      tasks:
        undoable_item: { run: build, timeout: 1s, undo: *undo }
        check: { script: return 1 }
  steps:
    retry: { attempts: 2 }
    group:
      tasks:
        undoable_step: { run: build, undo: { back: { worker: { queue: work, lease: 1s } }, note: { set: { n: 1 } } } }
        check: { run: build }
    finally: { tidy: { script: return 1 } }
  all: { join: fan }
edges: [undoable_first -> undoable_call -> fan, fan -> items -> all, fan -> steps -> all]`,
  saga_leaf: `
${CALLED}
lock: saga
tasks:
  undoable_one: { run: build, undo: { back: { run: back } } }
  undoable_two: { script: return 1, undo: { back: { script: return 1 } } }`,
  leaf: `
${CALLED}
tasks:
  build: { run: build }`,
};

const TIMES = { retryCount: 1, retryDelaySeconds: 0, responseTimeoutSeconds: 1, timeoutSeconds: 0 };

export const TASK_DEFS = [
  { name: "work", ...TIMES },
  { name: "scarce", ...TIMES, concurrentExecLimit: 1 },
  { name: "metered", ...TIMES, rateLimitPerFrequency: 2, rateLimitFrequencyInSeconds: 1 },
  { name: "request", ...TIMES, concurrentExecLimit: 2, rateLimitPerFrequency: 3, rateLimitFrequencyInSeconds: 1 },
];

const task = (ref, type, settings = {}) => ({ name: ref, taskReferenceName: ref, type, ...settings });
const simple = (ref, name = "work", settings = {}) => task(ref, "SIMPLE", { name, ...settings });
const request = (ref) => task(ref, "HTTP", { name: "request", inputParameters: { uri: "http://localhost/" } });
const sub = (ref, name, settings = {}) =>
  task(ref, "SUB_WORKFLOW", { subWorkflowParam: { name, version: 1, ...settings } });
const fork = (...branches) => [
  task("fork", "FORK_JOIN", { forkTasks: branches.map((branch) => [branch]) }),
  task("join", "JOIN", { joinOn: branches.map((branch) => branch.taskReferenceName) }),
];
const oneAtATime = (policy) => ({ rateLimitConfig: { rateLimitKey: "all", concurrentExecLimit: 1, policy } });
const keyed = (idempotencyStrategy) => ({ idempotencyKey: idempotencyStrategy, idempotencyStrategy });

export const WORKFLOWS = {
  single: { tasks: [simple("only")] },
  forks: { tasks: fork(simple("a"), simple("b", "work", { optional: true }), sub("c", "single")) },
  loop: {
    tasks: [
      task("loop", "DO_WHILE", {
        items: "${workflow.input.items}",
        inputParameters: { keepLastN: 1 },
        loopOver: [simple("body")],
      }),
    ],
  },
  scarce: { tasks: fork(simple("a", "scarce"), simple("b", "scarce")) },
  metered: { tasks: fork(simple("a", "metered"), simple("b", "metered")) },
  requests: { tasks: fork(request("a"), request("b")) },
  queued: { ...oneAtATime("QUEUE"), tasks: [simple("only")] },
  exclusive: { ...oneAtATime("REJECT"), tasks: [simple("only")] },
  family: { tasks: [sub("first", "queued"), sub("second", "exclusive")] },
  shares: { tasks: [sub("child", "single", keyed("RETURN_EXISTING"))] },
  jealous: { tasks: [sub("child", "single", keyed("FAIL_ON_RUNNING"))] },
  hurried: {
    timeoutSeconds: 1,
    timeoutPolicy: "TIME_OUT_WF",
    failureWorkflow: "single",
    tasks: [
      task("aside", "START_WORKFLOW", { inputParameters: { startWorkflow: { name: "single" } } }),
      task("human", "HUMAN"),
    ],
  },
};

const flow = (name, ...queues) => ({ dialect: "flow", flow: name, queues });
const workflow = (name, queue = "work", extra = {}) => ({
  dialect: "conductor",
  flow: name,
  input: { items: [1, 2, 3] },
  extra,
  queues: queue ? [queue] : [],
});

/** What clients start, and the queues that then need workers. */
export const WORKLOADS = [
  ...["chain", "race", "cycle", "guarded", "paced", "saga"].map((name) => flow(name, "work")),
  ...["executors", "both", "calls", "impatient", "items", "punctual", "careful"].map((name) => flow(name)),
  ...["forks", "loop", "queued", "exclusive", "family", "shares", "jealous", "hurried"].map((name) => workflow(name)),
  ...["RETURN_EXISTING", "FAIL", "FAIL_ON_RUNNING"].map((strategy) => workflow("single", "work", keyed(strategy))),
  flow("edited", "work"),
  workflow("edited"),
  workflow("scarce", "scarce"),
  workflow("metered", "metered"),
  workflow("requests", null),
];
