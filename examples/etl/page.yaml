description: Stands in for a pager. etl.yaml sends its alerts here
inputs:
  alert: { type: object }
triggers:
  alerted: { workflow: {} }
tasks:
  page: { run: [echo, "${{ inputs.alert.text }}"] }
