import { expect, test } from "vitest";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";

const graph = async (file, text) => (await baton(["graph", file], { cwd: tempFolder({ [file]: text }) })).stdout;

test("a flow's graph has its containers, cleanups and kinds of edge, and its text stays text", async () => {
  const flow = `
tasks:
  end: { group: { tasks: { a: { run: x }, b: { delay: 1s } } }, finally: { undo: { run: x } } }
  page: { run: x }
edges:
  - { from: end, on: failed, if: 'tasks.end.error === "<b>%%|"', to: page }`;
  expect(await graph("f.yaml", flow)).toBe(`flowchart TD
  n0(["manual"])
  subgraph n1 ["end: group"]
    n2["a: run"]
    n3["b: delay"]
  end
  subgraph n4 ["finally"]
    n5["undo: run"]
  end
  n6["page: run"]
  n0 --> n1
  n2 --> n3
  n1 -.->|"failed: tasks.end.error === #34;#60;b#62;#37;#37;#124;#34;"| n6
  n1 -.- n4
`);
});

test("a Conductor definition's graph follows its switches, forks and loops", async () => {
  const task = (name, rest = {}) => ({ name, taskReferenceName: name, ...rest });
  const tasks = [
    task("pick", {
      type: "SWITCH",
      evaluatorType: "value-param",
      expression: "x",
      inputParameters: { x: 1 },
      decisionCases: { yes: [task("a", { optional: true })] },
    }),
    task("fork", {
      type: "FORK_JOIN",
      forkTasks: [[task("b")], [task("loop", { type: "DO_WHILE", loopCondition: "false", loopOver: [task("c")] })]],
    }),
    task("join", { type: "JOIN", joinOn: ["b", "loop"] }),
  ];
  const lines = (await graph("w.json", JSON.stringify({ name: "w", ownerEmail: "a@example.com", tasks })))
    .trim()
    .split("\n");
  expect(lines.slice(6, 9)).toEqual(['  subgraph n5 ["loop: DO_WHILE"]', '    n6["c: SIMPLE"]', "  end"]);
  expect(lines.slice(10).map((line) => line.trim())).toEqual([
    "n0 --> n1",
    'n1 -->|"yes"| n2',
    'n2 ==>|"completed"| n3',
    'n1 -->|"default"| n3',
    "n3 --> n4",
    "n3 --> n5",
    "n4 --> n7",
    "n5 --> n7",
  ]);
});
