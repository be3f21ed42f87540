cases:
  - name: ready at the last check of six hours
    mocks:
      request: &accepted { output: { body: { id: 1 } } }
      check:
        - { output: &busy { body: { state: busy } }, times: 719 }
        - &ready { output: { body: { state: ready } } }
    expect: { path: [request, { repeat: [check, wait], times: 719 }, check, announce], took: 5h59m30s }

  - name: never ready
    mocks: { request: *accepted, check: { output: *busy } }
    expect: { error: timed out after 6h, took: 6h }

  - name: the restore fails
    mocks: { request: *accepted, check: { output: { body: { state: error, reason: no such backup } } } }
    expect: { error: no such backup, path: [request, check, give_up] }

  - name: a callback ends the wait early
    mocks: { request: *accepted, check: [{ output: *busy }, *ready] }
    signals: [{ name: check_now, at: 5s }]
    expect: { took: 5s }

  - name: the API answers 429, then HTML, then hangs
    mocks:
      request: *accepted
      check: [{ output: { status: 429 } }, { output: { body: <h1>Back soon</h1> } }, { hangs: true }, *ready]
    expect: { path: [request, check, check, wait, check, check, announce], took: 42s }

  - name: the API stays down
    mocks: { request: *accepted, check: { error: connection refused } }
    expect: { error: connection refused, attempts: { check: 5 } }
