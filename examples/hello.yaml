description: Greets someone, and hands the greeting on
inputs:
  name: { type: string, default: world }
tasks:
  greet:
    run: echo "Hello, $NAME!"
    env: { NAME: "${{ inputs.name }}" }
    parse: text
  measure:
    run: wc -c
    stdin: ${{ tasks.greet.output }}
    parse: json
outputs:
  greeting: ${{ tasks.greet.output }}
  bytes: ${{ tasks.measure.output }}
