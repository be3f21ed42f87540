description: Has each part that Baton finds by its path, be it a thread, a process, WebAssembly or a package loaded late
triggers:
  by_hand: { manual: {} }
  yearly: { schedule: "0 0 1 1 *" }
tasks:
  command: { run: echo 21, parse: json }
  script: { script: return tasks.command.output * 2 }
  sql:
    sql:
      url: sqlite:numbers.db
      query: SELECT ? + 1 AS n
      params: ["${{ tasks.script.output }}"]
outputs:
  command: ${{ tasks.command.output }}
  script: ${{ tasks.script.output }}
  sql: ${{ tasks.sql.output.rows[0].n }}
  expression: ${{ [2, 1].sort().join("-") }}
