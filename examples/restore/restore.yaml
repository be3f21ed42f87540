description: Asks for a database restore, and checks every 30 seconds until it is ready
inputs:
  api: { type: string, default: "http://127.0.0.1:9000" }
timeout: 6h
tasks:
  request: { http: { url: "${{ inputs.api }}/restores", method: POST }, timeout: 10s }
  check:
    http: ${{ inputs.api }}/restores/${{ tasks.request.output.body.id }}
    timeout: 10s
    retry: { attempts: 5, delay: 1s, backoff: 2 }
    max_visits: 1000
  # The signal ends the wait early, and the timeout ends it otherwise.
  wait: { signal: check_now, timeout: 30s }
  announce: { run: echo The database is back }
  give_up: { fail: "The restore failed: ${{ tasks.check.output.body.reason }}" }
edges:
  - manual -> request -> check
  - { from: check, if: tasks.check.output.body.state === "ready", to: announce }
  - { from: check, if: tasks.check.output.body.state === "error", to: give_up }
  - check -> wait
  - { from: wait, on: completed, to: check }
