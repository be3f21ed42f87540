cases:
  - name: the report has the total of the export
    trigger: now
    settings: { region: eu }
    mocks:
      total: { output: { region: eu, cents: 4200 } }
    expect: { path: [export, total], outputs: { region: eu, cents: 4200 } }

  - name: it also runs at night
    trigger: nightly
    settings: { region: eu }
    mocks:
      total: { output: { region: eu, cents: 0 } }
    expect: { path: [export, total] }
