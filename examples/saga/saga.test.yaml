cases:
  - name: an order goes through
    inputs: &order { order: A17 }
    mocks:
      charge: &paid { output: { receipt: r1 } }
    signals: [{ name: picked_up, at: 3h }]
    expect: { path: [reserve, charge, ship, picked_up], outputs: { receipt: r1 }, took: 3h }

  - name: the charge answers after its timeout, and the retry's answer counts
    inputs: *order
    mocks:
      charge: [{ output: { receipt: late }, takes: 45s }, *paid]
    signals: [{ name: picked_up }]
    expect: { attempts: { charge: 2 }, outputs: { receipt: r1 }, took: 31s }

  - name: the carrier calls back before the wait begins
    inputs: *order
    mocks: { charge: *paid, ship: { takes: 5m } }
    signals: [{ name: picked_up, at: 1m }]
    expect: { took: 5m }

  - name: nobody polls ship, so the order waits and nothing is undone
    inputs: *order
    mocks: { ship: { queued: true } }
    expect: { status: running, path: [reserve, charge, ship] }

  - name: a declined card frees the stock
    inputs: *order
    mocks: { charge: { error: declined, final: true } }
    expect: { error: declined, path: [reserve, charge, release] }

  - name: a charge that never answers is refunded once
    inputs: *order
    mocks: { charge: { hangs: true } }
    expect: { error: Timed out, path: [reserve, charge, charge, charge, refund, release] }

  - name: a charge that nobody claims is not refunded
    inputs: *order
    mocks: { charge: { queued: true } }
    expect: { error: Timed out, path: [reserve, charge, charge, charge, release] }

  - name: the carrier never comes, and all is undone in reverse
    inputs: *order
    expect: { error: Timed out, path: [reserve, charge, ship, picked_up, recall, refund, release] }

  - name: a canceled order is undone too
    inputs: *order
    cancel: { at: 1h }
    expect: { status: canceled, path: [reserve, charge, ship, picked_up, recall, refund, release] }

  - name: the refund fails too, and the stock is still freed
    inputs: *order
    mocks:
      ship: { error: no such address, final: true }
      refund: { error: the bank is down }
    expect:
      error: 'The undo "refund" of "charge" failed: the bank is down'
      path: [reserve, charge, ship, refund, refund, refund, release]
