description: Takes orders from a broker, waits for each one's payment, and publishes the result
inputs:
  order: { type: string }
  cents: { type: integer }
key: ${{ inputs.order }}
triggers:
  ordered:
    message: { url: &broker "${{ secrets.broker }}", topic: orders }
    input: { order: "${{ trigger.message.body.order }}", cents: "${{ trigger.message.body.cents }}" }
  paid:
    message: { url: *broker, topic: payments }
    # A payment may overtake its order. It is then kept until the order's run starts.
    signal: { name: paid, key: "${{ trigger.message.body.order }}", keep: 1d }
tasks:
  payment: { signal: paid, timeout: 1d }
  result:
    publish:
      <<: &results { url: *broker, topic: results, key: "${{ inputs.order }}" }
      body:
        order: ${{ inputs.order }}
        status: "${{ tasks.payment.output.message.body.cents >= inputs.cents ? 'paid' : 'underpaid' }}"
    # Each try has the same id, so a consumer can tell a repeat.
    retry: &patient { attempts: 10, delay: 1s, backoff: 2 }
  expire:
    publish: { <<: *results, body: { order: "${{ inputs.order }}", status: unpaid } }
    retry: *patient
  give_up: { fail: Nobody paid }
edges:
  - ordered -> payment -> result
  - { from: payment, on: failed, to: expire }
  - expire -> give_up
