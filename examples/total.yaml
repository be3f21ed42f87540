description: Adds up an order with a script. order.yaml calls it
inputs:
  items: { type: array, default: [] }
triggers:
  called: { workflow: {} }
  by_hand: { manual: {} }
tasks:
  add:
    script: return inputs.items.reduce((sum, item) => sum + item.cents * item.count, 0)
outputs:
  cents: ${{ tasks.add.output }}
