cases:
  - name: an order is paid
    trigger: ordered
    fired: &order { message: { body: { order: A17, cents: 1990 } } }
    signals: [{ name: paid, data: &payment { message: { body: { order: A17, cents: 1990 } } }, at: 5m }]
    expect:
      path: [payment, result]
      inputs:
        result: { topic: results, key: A17, body: { order: A17, status: paid } }
      took: 5m

  - name: the payment came before its order
    trigger: ordered
    fired: *order
    signals: [{ name: paid, data: *payment }]
    expect: { inputs: { result: { body: { order: A17, status: paid } } }, took: 0s }

  - name: too little is paid
    trigger: ordered
    fired: *order
    signals: [{ name: paid, data: { message: { body: { order: A17, cents: 990 } } } }]
    expect: { inputs: { result: { body: { order: A17, status: underpaid } } } }

  - name: nobody pays
    trigger: ordered
    fired: *order
    expect:
      error: Nobody paid
      path: [payment, expire, give_up]
      inputs:
        expire: { body: { order: A17, status: unpaid } }
      took: 1d

  - name: the broker's confirmation is lost, so the result is published again
    trigger: ordered
    fired: *order
    signals: [{ name: paid, data: *payment }]
    mocks: { result: [{ lost: true }, {}] }
    expect: { attempts: { result: 2 } }
