description: Runs three checks side by side, and goes on once all have passed
tasks:
  checks: { split: {} }
  lint:
    run: echo no warnings
  unit:
    run: for suite in parser store engine; do echo "$suite passed"; sleep 0.4; done
  docs:
    run: sleep 0.8; echo 12 pages built
  passed: { join: checks }
  publish:
    run: echo published
edges:
  - checks -> lint -> passed
  - checks -> unit -> passed
  - checks -> docs -> passed
  - passed -> publish
