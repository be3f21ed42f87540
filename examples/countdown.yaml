description: Goes round a cycle until a variable reaches zero
inputs:
  from: { type: integer, default: 3 }
vars:
  left: ${{ inputs.from }}
tasks:
  count: { run: [echo, "${{ vars.left }}"] }
  pause: { delay: 250ms }
  liftoff: { run: echo Liftoff }
edges:
  - { from: count, if: vars.left > 1, to: pause, set: { left: vars.left - 1 } }
  - count -> liftoff
  - pause -> count
