description: Calls another flow, and uses what it gives
tasks:
  price:
    call:
      flow: total
      input:
        items:
          - { cents: 1250, count: 2 }
          - { cents: 399, count: 1 }
  receipt: { run: [echo, "To pay: ${{ tasks.price.output.cents }} cents"] }
outputs:
  cents: ${{ tasks.price.output.cents }}
