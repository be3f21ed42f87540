description: Reserves, charges and ships an order, and undoes the finished steps if it fails or is canceled
inputs:
  order: { type: string }
tasks:
  reserve:
    # A task may be delivered twice, so each gets a key that is the same for all its tries.
    worker: { queue: reserve, input: &order { order: "${{ inputs.order }}", key: "${{ task.key }}" } }
    retry: &patient { attempts: 3, delay: 1s, backoff: 2 }
    undo:
      release: { worker: { queue: release, input: *order }, retry: *patient }
  charge:
    worker: { queue: charge, input: *order }
    retry: *patient
    timeout: 30s
    undo:
      refund:
        worker:
          queue: refund
          # A charge that timed out may have gone through, so it is refunded too. Its output is then null.
          input: { <<: *order, receipt: "${{ tasks.charge.output?.receipt ?? null }}" }
        retry: *patient
  ship:
    worker: { queue: ship, input: *order }
    retry: *patient
    warn_after: 10m
    undo:
      recall: { worker: { queue: recall, input: *order }, retry: *patient }
  picked_up: { signal: picked_up, timeout: 2d }
outputs:
  receipt: ${{ tasks.charge.output.receipt }}
