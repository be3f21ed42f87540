description: Stands in for the shop, which sends orders and payments and reads the results
inputs:
  order: { type: string, default: A17 }
  cents: { type: integer, default: 1990 }
triggers:
  order: { manual: {} }
  pay: { manual: {} }
  result:
    message: { url: &broker "${{ secrets.broker }}", topic: results }
    input: { order: "${{ trigger.message.body.order }}" }
tasks:
  send_order:
    publish: { url: *broker, topic: orders, body: &body { order: "${{ inputs.order }}", cents: "${{ inputs.cents }}" } }
  send_payment:
    publish: { url: *broker, topic: payments, body: *body }
  read_result:
    run: [echo, "${{ inputs.order }} is ${{ trigger.message.body.status }}"]
edges:
  - order -> send_order
  - pay -> send_payment
  - result -> read_result
