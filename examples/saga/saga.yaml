description: Reserves, charges and ships an order, and undoes the finished steps if one fails
inputs:
  order: { type: string }
tasks:
  # A task may be delivered twice, so each gets a key that is the same for all its tries.
  reserve:
    worker: { queue: reserve, input: &order { order: "${{ inputs.order }}", key: "${{ task.key }}" } }
    retry: &patient { attempts: 3, delay: 1s, backoff: 2 }
  charge: { worker: { queue: charge, input: *order }, retry: *patient, timeout: 30s }
  ship: { worker: { queue: ship, input: *order }, retry: *patient, warn_after: 10m }
  picked_up: { signal: picked_up, timeout: 2d }

  recall: { worker: { queue: recall, input: *order }, retry: *patient }
  refund: { worker: { queue: refund, input: *order }, retry: *patient }
  release: { worker: { queue: release, input: *order }, retry: *patient }
  recall_by_hand: { approval: "Recall the parcel of ${{ inputs.order }} by hand, then approve" }
  refund_by_hand: { approval: "Refund ${{ inputs.order }} by hand, then approve" }
  release_by_hand: { approval: "Release the stock of ${{ inputs.order }} by hand, then approve" }
  undone: { fail: The order was undone }
edges:
  - manual -> reserve -> charge -> ship -> picked_up
  - { from: picked_up, on: failed, to: recall }
  - { from: ship, on: failed, to: refund }
  # A charge that timed out may have gone through, so it is refunded too.
  - { from: charge, on: failed, to: refund }
  - recall -> refund -> release -> undone
  - { from: recall, on: failed, to: recall_by_hand }
  - { from: refund, on: failed, to: refund_by_hand }
  - { from: release, on: failed, to: release_by_hand }
  - recall_by_hand -> refund
  - refund_by_hand -> release
  - release_by_hand -> undone
outputs:
  receipt: ${{ tasks.charge.output.receipt }}
