cases:
  - name: a temporary fault is retried, once a person agrees
    inputs: &inputs { alert: { run: r1, text: sync failed. } }
    settings: &settings { baton_url: "http://baton.example", model_url: "http://model.example/v1", model: small }
    mocks:
      log: &log { output: { body: { entries: [{ text: connection refused }] } } }
      sort: &temporary { output: { value: { cause: network, temporary: true } } }
      ask: { approve: true }
    expect: { path: [log, sort, ask, retry] }

  - name: a lasting fault is only acknowledged
    inputs: *inputs
    settings: *settings
    mocks: { log: *log, sort: { output: { value: { cause: code, temporary: false } } }, ask: { approve: true } }
    expect: { path: [log, sort, ask, acknowledge] }

  - name: nothing is done if the person disagrees
    inputs: *inputs
    settings: *settings
    mocks: { log: *log, sort: *temporary, ask: { reject: { comment: It is the disk } } }
    expect: { error: It is the disk, path: [log, sort, ask] }

  - name: nobody is asked without an answer that fits
    inputs: *inputs
    settings: *settings
    mocks: { log: *log, sort: { error: The answer was cut short } }
    expect: { error: cut short, attempts: { sort: 3, ask: 0 } }
