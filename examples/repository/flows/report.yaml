description: Exports a region's orders on an agent, and adds them up
files: [scripts]
triggers:
  nightly: { schedule: "0 2 * * *" }
  now: { manual: {} }
tasks:
  export:
    run: ./scripts/export.sh > orders.csv
    env: { REGION: "${{ settings.region }}" }
    output_files: [orders.csv]
    agent: { role: reports }
  total:
    run: ./scripts/total.sh orders.csv
    input_files: { orders.csv: "${{ tasks.export.files['orders.csv'] }}" }
    parse: json
    agent: { role: reports }
outputs:
  region: ${{ tasks.total.output.region }}
  cents: ${{ tasks.total.output.cents }}
