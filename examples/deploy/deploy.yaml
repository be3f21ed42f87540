description: Builds and tests a pushed commit, asks a person, then rolls it out behind a canary
files: [step.sh]
inputs:
  commit: { type: string, default: "" }
  pusher: { type: string, default: "" }
  environment: { type: string, choices: [production, sandbox], default: production }
triggers:
  push:
    webhook: { secret: deploy }
    input: { commit: "${{ trigger.body.after }}", pusher: "${{ trigger.body.pusher.name }}" }
  rollback: { manual: { confirm: true } }
tasks:
  build: { run: [./step.sh, build, "${{ inputs.commit }}"] }
  staging: { run: [./step.sh, staging, "${{ inputs.commit }}"] }
  tests: { run: [./step.sh, tests, "${{ inputs.commit }}"] }
  sign_off:
    approval:
      prompt: Ship ${{ inputs.commit }} to ${{ inputs.environment }}?
      role: release_manager
      not_requester: ${{ inputs.pusher }}
      fields:
        changes: { type: boolean, default: false, description: Reject with this to go back to staging }
    timeout: 4h
  # The group keeps the lock through its rollback, so the next release cannot come in between.
  release:
    lock: &environment deploy-${{ inputs.environment }}
    group:
      tasks:
        canary: { run: [./step.sh, canary, "${{ inputs.commit }}"] }
        soak: { delay: 10m }
        checks: { run: [./step.sh, checks, "${{ inputs.commit }}"] }
        rollout:
          run: [./step.sh, rollout, "${{ inputs.commit }}"]
          env: { TOKEN: "${{ secrets.registry_token }}" }
        undo: { run: [./step.sh, rollback, "${{ inputs.commit }}"] }
        undone: { fail: The release was rolled back }
      edges:
        - canary -> soak -> checks -> rollout
        - { from: canary, on: failed, to: undo }
        - { from: checks, on: failed, to: undo }
        - { from: rollout, on: failed, to: undo }
        - undo -> undone
  restore: { run: [./step.sh, rollback, "${{ inputs.commit }}"], lock: *environment }
edges:
  - push -> build -> staging -> tests -> sign_off -> release
  - { from: sign_off, on: failed, if: tasks.sign_off.output.fields?.changes === true, to: staging }
  - rollback -> restore
