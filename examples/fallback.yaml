description: Tries a task three times, then takes another path
tasks:
  fetch:
    run: echo "the mirror is down" >&2; exit 1
    retry: { attempts: 3, delay: 200ms }
  use_cache:
    run: echo using the cached copy
edges:
  - { from: fetch, on: failed, to: use_cache }
outputs:
  reason: ${{ tasks.fetch.error }}
