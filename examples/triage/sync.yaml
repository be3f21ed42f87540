description: Stands in for a job that fails now and then. It succeeds once the file that it is given exists
inputs:
  when: { type: string }
tasks:
  fetch:
    run: test -e "$WHEN" || { echo "cannot reach the warehouse, connection refused" >&2; exit 1; }
    env: { WHEN: "${{ inputs.when }}" }
alerts:
  on_call: { call: triage, on: failed }
