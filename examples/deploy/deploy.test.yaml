cases:
  - name: an approved commit is rolled out
    trigger: push
    fired: &push { body: { after: abc, pusher: { name: dev } } }
    mocks: { sign_off: { approve: true, takes: 1h } }
    expect: { path: [build, staging, tests, sign_off, release, canary, soak, checks, rollout], took: 1h10m }

  - name: changes are requested, which goes back to staging
    trigger: push
    fired: *push
    mocks: { sign_off: [{ reject: { fields: { changes: true } } }, &yes { approve: true }] }
    expect: { attempts: { build: 1, staging: 2, sign_off: 2, rollout: 1 } }

  - name: a plain no ends it
    trigger: push
    fired: *push
    mocks: { sign_off: { reject: { comment: Not on a Friday } } }
    expect: { error: Not on a Friday, attempts: { release: 0 } }

  - name: a yes after four hours does not count
    trigger: push
    fired: *push
    mocks: { sign_off: { approve: true, takes: 4h1s } }
    expect: { error: Timed out after 4h, attempts: { release: 0 } }

  - name: the checks fail, and the canary is rolled back
    trigger: push
    fired: *push
    mocks: { sign_off: *yes, checks: { error: too many errors } }
    expect: { error: rolled back, attempts: { undo: 1, rollout: 0 } }

  - name: the rollout fails halfway
    trigger: push
    fired: *push
    mocks: { sign_off: *yes, rollout: { error: out of capacity } }
    expect: { error: rolled back, attempts: { undo: 1 } }

  - name: the canary fails, and so does the rollback
    trigger: push
    fired: *push
    mocks: { sign_off: *yes, canary: { error: crashed }, undo: { error: the old image is gone } }
    expect: { error: the old image is gone }

  - name: a rollback by hand
    trigger: rollback
    expect: { path: [restore] }
