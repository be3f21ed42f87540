cases:
  - name: every database host is backed up, five at a time
    trigger: nightly
    agents: &hosts { db1: &db { role: db }, db2: *db, db3: *db, db4: *db, db5: *db, db6: *db, web1: { role: web } }
    mocks: { upload: { takes: 1h } }
    expect: { took: 2h, attempts: { snapshot: 6, verify: 6, drop: 6 } }

  - name: a host that is offline and one with a full disk fail the run, and hold up no other
    trigger: nightly
    agents: *hosts
    mocks:
      snapshot: { item: db1, hangs: true }
      upload: { item: db2, error: No space left on device }
    expect: { error: 2 of 6 items failed, attempts: { verify: 4, drop: 5 } }

  - name: a cancel drops exactly the snapshots that were made
    trigger: nightly
    agents: *hosts
    mocks: { snapshot: { item: db1, takes: 10m }, upload: { takes: 1h } }
    cancel: 5m
    expect: { status: canceled, attempts: { snapshot: 5, drop: 4 } }

  - name: a snapshot that cannot be dropped is reported
    trigger: nightly
    agents: *hosts
    mocks: { drop: { item: db3, error: busy } }
    expect: { error: '"drop" failed: busy' }

  - name: by hand it only verifies
    agents: *hosts
    expect: { attempts: { snapshot: 0, verify: 6 } }
