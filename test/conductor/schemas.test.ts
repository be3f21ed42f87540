import { describe, expect, test, vi } from "vitest";
import { readTaskDef, readWorkflowDef, readWorkflowTask } from "../../src/conductor/schemas/definitions.ts";
import { Invalid } from "../../src/conductor/schemas/invalid.ts";
import { readStartRequest, readTaskResult } from "../../src/conductor/schemas/requests.ts";
import { parseWaitDuration, parseWaitUntil } from "../../src/conductor/schemas/wait-time.ts";
import { tasksIn } from "../../src/conductor/schemas/walk.ts";
import { parseJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";

const task = (ref, fields = {}) => ({ name: ref, taskReferenceName: ref, ...fields });
const workflow = (...tasks) => ({ name: "w", tasks });
const loop = (ref, ...loopOver) => task(ref, { type: "DO_WHILE", loopCondition: "", loopOver });
const fork = (ref, ...forkTasks) => task(ref, { type: "FORK_JOIN", forkTasks });
const SWITCH = { type: "SWITCH", evaluatorType: "javascript", expression: "$.a?.b", decisionCases: { x: [] } };

function violations(read, ...args) {
  try {
    read(...args);
    return [];
  } catch (error) {
    expect(error).toBeInstanceOf(Invalid);
    return error.violations;
  }
}
const paths = (...args) => violations(...args).map(({ path }) => path);
const messages = (...args) => violations(...args).map(({ message }) => message);

describe("reading", () => {
  test("a workflow gets Conductor's defaults, and loses null and unknown fields", () => {
    expect(
      readWorkflowDef({ ...workflow(task("a", { type: null, tags: [] })), description: null, tags: [] }),
    ).toStrictEqual({
      name: "w",
      version: 1,
      schemaVersion: 2,
      createTime: 0,
      updateTime: 0,
      inputParameters: [],
      outputParameters: {},
      inputTemplate: {},
      variables: {},
      metadata: {},
      maskedFields: [],
      restartable: true,
      workflowStatusListenerEnabled: false,
      enforceSchema: true,
      timeoutPolicy: "ALERT_ONLY",
      timeoutSeconds: 0,
      tasks: [
        {
          name: "a",
          taskReferenceName: "a",
          type: "SIMPLE",
          inputParameters: {},
          startDelay: 0,
          optional: false,
          permissive: false,
          asyncComplete: false,
          onStateChange: {},
          metadata: {},
          decisionCases: {},
          defaultCase: [],
          forkTasks: [],
          joinOn: [],
          defaultExclusiveJoinTask: [],
          loopOver: [],
        },
      ],
    });
  });

  test("a task definition gets Conductor's defaults", () => {
    expect(readTaskDef({ name: "t", retryCount: null, concurrentExecLimit: "" })).toStrictEqual({
      name: "t",
      createTime: 0,
      updateTime: 0,
      retryCount: 3,
      retryLogic: "FIXED",
      retryDelaySeconds: 60,
      backoffScaleFactor: 1,
      maxRetryDelaySeconds: 0,
      backoffJitterMs: 0,
      timeoutSeconds: 0,
      totalTimeoutSeconds: 0,
      responseTimeoutSeconds: 3600,
      timeoutPolicy: "TIME_OUT_WF",
      rateLimitPerFrequency: 0,
      rateLimitFrequencyInSeconds: 1,
      inputKeys: [],
      outputKeys: [],
      inputTemplate: {},
      runtimeMetadata: [],
      taskStatusListenerEnabled: true,
      enforceSchema: false,
    });
  });

  test.each([
    ["retryCount", '"5"', 5],
    ["retryCount", "2.9", 2],
    ["retryCount", "1.0", 1],
    ["timeoutSeconds", "9223372036854775807", Number.MAX_SAFE_INTEGER],
    ["enforceSchema", '"True"', true],
    ["taskStatusListenerEnabled", '"false"', false],
    ["taskStatusListenerEnabled", "0", false],
    ["description", "1.0", "1.0"],
    ["description", '""', ""],
    ["inputKeys", "[1, true]", ["1", "true"]],
    ["retryLogic", "2", "LINEAR_BACKOFF"],
  ])("%s converts %s", (field, json, expected) => {
    expect(readTaskDef({ name: "t", [field]: parseJson(json) })[field]).toEqual(expected);
  });

  test.each([
    ["retryCount", '"5.5"'],
    ["retryCount", "true"],
    ["retryCount", "3000000000"],
    ["enforceSchema", '"yes"'],
    ["description", "{}"],
    ["retryLogic", '"fixed"'],
    ["retryLogic", '""'],
    ["retryLogic", "true"],
    ["inputTemplate", "[]"],
    ["inputSchema", "1.0"],
  ])("%s refuses %s", (field, json) => {
    expect(paths(readTaskDef, { name: "t", [field]: parseJson(json) })).toEqual([field]);
  });

  test.each([readWorkflowDef, readTaskDef, readWorkflowTask, readStartRequest, readTaskResult])(
    "%o refuses what is not an object",
    (read) => {
      for (const json of [undefined, null, [], "x", 1]) expect(messages(read, json)).toEqual(["must be an object"]);
    },
  );

  test("payloads are handed on as the same object", () => {
    const data = parseJson('{"__proto__": 1.0, "none": null}');
    expect(readWorkflowTask(task("a", { inputParameters: data })).inputParameters).toBe(data);
    expect(readStartRequest({ name: "w", input: data }).input).toBe(data);
    expect(
      readTaskResult({ workflowInstanceId: "w", taskId: "t", status: "FAILED", outputData: data }).outputData,
    ).toBe(data);
  });

  test("__proto__ is a case like any other", () => {
    const decisionCases = parseJson('{"__proto__": [{"name": "b", "taskReferenceName": "b"}]}');
    const [read] = readWorkflowDef(workflow(task("a", { ...SWITCH, decisionCases }))).tasks;
    expect(Object.entries(read.decisionCases)).toMatchObject([["__proto__", [{ name: "b", type: "SIMPLE" }]]]);
  });

  test("an inline sub-workflow is read too, and supplies the name and version", () => {
    const read = (workflowDefinition) =>
      readWorkflowTask(task("a", { subWorkflowParam: { name: "x", workflowDefinition } })).subWorkflowParam;
    expect(read(workflow(task("b")))).toMatchObject({
      name: "w",
      version: 1,
      workflowDefinition: { tasks: [{ type: "SIMPLE" }] },
    });
    expect(read("${a.output.flow}")).toEqual({ name: "x", workflowDefinition: "${a.output.flow}" });
    expect(paths(read, workflow(task("b", { startDelay: "soon" })))).toEqual([
      "subWorkflowParam.workflowDefinition.tasks[0].startDelay",
    ]);
  });

  test("tasksIn gives every nested task in written order", () => {
    const branches = { ...SWITCH, decisionCases: { x: [loop("c", task("d"))] }, defaultCase: [task("e")] };
    const { tasks } = readWorkflowDef(
      workflow(fork("a", [task("b", branches)], [task("f")]), task("g", { loopOver: [task("unused")] })),
    );
    expect([...tasksIn(tasks)].map(({ name }) => name).join("")).toBe("abcdefg");
  });
});

describe("a workflow's rules", () => {
  test("all violations come together, each with its place", () => {
    const tasks = [task("a", { startDelay: -1 }), fork("f", [{}, task("a")])];
    expect(
      violations(readWorkflowDef, { schemaVersion: 1, tasks }).map(({ path, invalidValue }) => [path, invalidValue]),
    ).toEqual([
      ["name", undefined],
      ["schemaVersion", "1"],
      ["tasks[0].startDelay", "-1"],
      ["tasks[1].forkTasks[0][0].taskReferenceName", undefined],
      ["tasks[1].forkTasks[0][0].name", undefined],
      ["tasks[1].forkTasks[0][1].taskReferenceName", "a"],
    ]);
  });

  test("there must be a task", () => expect(paths(readWorkflowDef, workflow())).toEqual(["tasks"]));

  test.each([
    [{ ...SWITCH, evaluatorType: null }, "evaluatorType"],
    [{ ...SWITCH, expression: null }, "expression"],
    [{ ...SWITCH, expression: "return 1" }, "not valid JavaScript"],
    [{ ...SWITCH, decisionCases: {} }, "decisionCases"],
    [{ ...SWITCH, type: "DECISION" }, "caseValueParam or caseExpression"],
    [{ ...SWITCH, type: "DECISION", caseExpression: "(" }, "not valid JavaScript"],
    [{ type: "DO_WHILE", loopOver: [task("b")] }, "loopCondition"],
    [{ type: "DO_WHILE", loopCondition: "" }, "loopOver"],
    [{ type: "FORK_JOIN" }, "forkTasks"],
    [{ type: "FORK_JOIN_DYNAMIC", dynamicForkTasksParam: "x" }, "dynamicForkTasksInputParamName"],
    [{ type: "FORK_JOIN_DYNAMIC", dynamicForkTasksParam: "x", dynamicForkJoinTasksParam: "y" }, "cannot be used with"],
    [{ type: "DYNAMIC" }, "dynamicTaskNameParam"],
    [{ type: "EVENT" }, "sink"],
    [{ type: "SUB_WORKFLOW" }, "subWorkflowParam"],
    [{ type: "TERMINATE", inputParameters: { terminationStatus: "${workflow.input.s}" } }, "terminationStatus"],
    [{ type: "TERMINATE", inputParameters: { terminationStatus: "FAILED" }, optional: true }, "optional"],
    [{ type: "WAIT", inputParameters: { duration: "1s", until: "2030-01-01" } }, "Only one"],
    [{ type: "WAIT", inputParameters: { duration: 5 } }, "duration"],
    [{ type: "WAIT", inputParameters: { until: "noon" } }, "until"],
    [{ type: "HTTP" }, "http_request"],
    [{ type: "JSON_JQ_TRANSFORM" }, "queryExpression"],
    [{ type: "KAFKA_PUBLISH" }, "kafka_request"],
    [{ inputParameters: { v: [{ w: "x ${typo.output}" }] } }, "typo"],
    [{ inputParameters: { v: "${workflow.input.${typo.output}}" } }, "typo"],
    [{ inputParameters: { v: "${workflow.input.a b}" } }, "not a valid path"],
    [{ inputParameters: { v: "${PATH}" } }, "PATH"],
  ])("%j is refused, naming %s", (fields, words) => {
    expect(messages(readWorkflowDef, workflow(task("a", fields)))).toEqual([expect.stringContaining(words)]);
  });

  test.each([
    ["a type that nobody knows", { type: "MY_OWN" }],
    ["an expression that is not JavaScript", { ...SWITCH, evaluatorType: "value-param", expression: "a b" }],
    ["a dynamic fork over a list", { type: "FORK_JOIN_DYNAMIC", inputParameters: { forkTaskInputs: [] } }],
    ["a wait computed later", { type: "WAIT", inputParameters: { duration: "${workflow.input.d}", until: " " } }],
    ["a request at the top level", { type: "HTTP", inputParameters: { uri: "x" } }],
    ["a request in an inline template", { type: "HTTP", taskDefinition: { inputTemplate: { http_request: {} } } }],
    [
      "a later task, an escape and the task's id",
      { inputParameters: { v: "${z.output.x.trim()} $${b} ${CPEWF_TASK_ID}" } },
    ],
    ["an unknown reference below the top level", fork("a", [task("b", { inputParameters: { v: "${typo.x}" } })])],
    ["an incomplete task in a loop", loop("a", task("b", { type: "HTTP" }))],
  ])("%s is accepted", (_, fields) => {
    expect(messages(readWorkflowDef, workflow(task("a", fields), task("z")))).toEqual([]);
  });

  test("a registered template may supply a required input", () => {
    const taskDef = (name) => (name === "a" ? readTaskDef({ name, inputTemplate: { http_request: {} } }) : undefined);
    const definition = workflow(task("a", { type: "HTTP" }), task("b", { type: "HTTP" }));
    expect(paths(readWorkflowDef, definition, { limits: DEFAULT_LIMITS, taskDef })).toEqual(["tasks[1]"]);
  });

  test("nested tasks count toward the limit", () => {
    const context = (tasks) => ({ limits: { ...DEFAULT_LIMITS, tasks }, taskDef: () => undefined });
    const definition = workflow(fork("a", [loop("b", task("c"))], [task("d")]));
    expect(messages(readWorkflowDef, definition, context(4))).toEqual([]);
    expect(messages(readWorkflowDef, definition, context(3))).toEqual([
      "The number of tasks is over the limit tasks=3",
    ]);
  });

  test("nesting too deep for the stack is refused by name", () => {
    const deep = Array.from({ length: 5000 }).reduce((inner) => loop("l", inner), task("a"));
    expect(messages(readWorkflowDef, workflow(deep))).toEqual(["The definition is over the limit json-depth=200"]);
  });

  test("a flood of violations is cut short", () => {
    const inputParameters = { v: "${}".repeat(50_000) };
    expect(violations(readWorkflowDef, workflow(task("a", { inputParameters })))).toHaveLength(1000);
  });
});

test.each([
  [{ name: "" }, ["name"]],
  [
    { retryCount: -1, responseTimeoutSeconds: 0, backoffScaleFactor: 0 },
    ["retryCount", "responseTimeoutSeconds", "backoffScaleFactor"],
  ],
  [{ timeoutSeconds: 60 }, ["responseTimeoutSeconds"]],
  [{ timeoutSeconds: 3600, totalTimeoutSeconds: 3599 }, ["timeoutSeconds"]],
  [{ timeoutSeconds: 3600, totalTimeoutSeconds: 3600 }, []],
])("a task definition with %j is refused at %j", (fields, expected) => {
  expect(paths(readTaskDef, { name: "t", ...fields })).toEqual(expected);
});

describe("requests", () => {
  const ids = { workflowInstanceId: "w", taskId: "t" };

  test("a start needs only a name", () => {
    expect(readStartRequest({ name: "w", input: null, version: "" })).toStrictEqual({
      name: "w",
      input: {},
      taskToDomain: {},
      priority: 0,
    });
  });

  test("a start's violations include its inline definition's", () => {
    expect(paths(readStartRequest, { priority: 100, workflowDef: workflow() })).toEqual([
      "name",
      "priority",
      "workflowDef.tasks",
    ]);
  });

  test("a result gets its defaults, and its reason is cut to 500 characters", () => {
    expect(readTaskResult({ ...ids, status: "FAILED", reasonForIncompletion: "x".repeat(501) })).toStrictEqual({
      ...ids,
      status: "FAILED",
      reasonForIncompletion: "x".repeat(500),
      outputData: {},
      callbackAfterSeconds: 0,
      logs: [],
      extendLease: false,
    });
  });

  test("a result needs its ids and a status that a worker may send", () => {
    expect(paths(readTaskResult, { taskId: " ", status: "TIMED_OUT" })).toEqual([
      "workflowInstanceId",
      "taskId",
      "status",
    ]);
    expect(paths(readTaskResult, ids)).toEqual(["status"]);
  });

  test("a heartbeat needs no status", () => {
    expect(readTaskResult({ ...ids, extendLease: true })).toMatchObject({ status: "IN_PROGRESS", extendLease: true });
  });
});

describe("wait times", () => {
  test.each([
    ["1 day 2hrs 3 MIN 4s", 93_784_000],
    [" 90 seconds ", 90_000],
    ["1s 1m", undefined],
    ["1.5h", undefined],
    ["5", undefined],
    [`${"9".repeat(30)}d`, undefined],
  ])("the duration %j is %s ms", (text, expected) => expect(parseWaitDuration(text)).toBe(expected));

  test.each([
    ["2030-07-15", "2030-07-14T15:00Z"],
    ["2030-7-15 9:05", "2030-07-15T00:05Z"],
    ["2030-07-15 24:00 utc", "2030-07-16T00:00Z"],
    ["2030-07-15 12:00 PST", "2030-07-15T20:00Z"],
    ["2030-07-15 12:00 Pacific Daylight Time", "2030-07-15T19:00Z"],
    ["2030-07-15 12:00 Eastern Time", "2030-07-15T17:00Z"],
    ["2030-07-15 12:00 AWT", "2030-07-15T04:00Z"],
    ["2030-07-15 12:00 +0530", "2030-07-15T06:30Z"],
    ["2030-07-15 12:00 GMT-4:00", "2030-07-15T16:00Z"],
  ])("on a server in Tokyo, %s is %s", (text, expected) => {
    vi.stubEnv("TZ", "Asia/Tokyo");
    const timeMs = parseWaitUntil(text);
    vi.unstubAllEnvs();
    expect(timeMs).toBe(Date.parse(expected));
  });

  test.each(["2030-07-15T12:00", "2030-07-15 12:00:00", "2030-07-15 12:00 XYZ", "999999-01-01"])(
    "%s is no time",
    (text) => {
      expect(parseWaitUntil(text)).toBeUndefined();
    },
  );
});
