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
    mocks: { ship: { hangs: true } }
    expect: { status: running, path: [reserve, charge, ship] }

  - name: a declined card frees the stock
    inputs: *order
    mocks: { charge: { error: declined, final: true } }
    expect: { error: undone, path: [reserve, charge, refund, release, undone] }

  - name: the carrier never comes, and all is undone in reverse
    inputs: *order
    expect: { error: undone, path: [reserve, charge, ship, picked_up, recall, refund, release, undone] }

  - name: the refund fails too, which parks the run for a person
    inputs: *order
    mocks:
      ship: { error: no such address, final: true }
      refund: { error: the bank is down }
    expect: { status: running, path: [reserve, charge, ship, refund, refund, refund, refund_by_hand] }

  - name: a person does each undo that failed
    inputs: *order
    mocks:
      recall: &down { error: down, final: true }
      refund: *down
      release: *down
      recall_by_hand: &done { approve: true }
      refund_by_hand: *done
      release_by_hand: *done
    expect: { error: undone, attempts: { recall_by_hand: 1, refund_by_hand: 1, release_by_hand: 1 } }
