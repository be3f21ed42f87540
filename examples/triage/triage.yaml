description: Has a model sort a failed run's log, asks a person, and then retries or acknowledges that run
inputs:
  alert: { type: object }
triggers:
  alerted: { workflow: {} }
tasks:
  log:
    http:
      url: ${{ settings.baton_url }}/v1/runs/${{ inputs.alert.run }}/logs?page=last
      headers: &operator { authorization: "Bearer ${{ secrets.triage_key }}" }
    retry: &again { attempts: 3, delay: 1s, backoff: 2 }
  sort:
    llm:
      url: ${{ settings.model_url }}
      model: ${{ settings.model }}
      system: You sort the logs of failed jobs. Say what the cause is, and whether it may pass by itself.
      prompt: ${{ tasks.log.output.body.entries.map((entry) => entry.text).join("").slice(-2000) }}
      schema:
        type: object
        properties:
          cause: { type: string, enum: [network, disk, credentials, data, code] }
          temporary: { type: boolean }
        required: [cause, temporary]
        additionalProperties: false
      temperature: 0
      max_tokens: 100
    retry: *again
  # A log can hold words that mislead a model, so the model only advises.
  ask:
    approval:
      prompt: >-
        The model says that the cause is "${{ tasks.sort.output.value.cause }}".
        ${{ tasks.sort.output.value.temporary ? "Retry the run?" : "Acknowledge the failure, without a retry?" }}
        ${{ inputs.alert.text }}
    timeout: 1d
  retry:
    http: &post
      url: ${{ settings.baton_url }}/v1/runs/${{ inputs.alert.run }}/retry
      method: POST
      headers: *operator
      body: {}
  acknowledge:
    http: { <<: *post, url: "${{ settings.baton_url }}/v1/runs/${{ inputs.alert.run }}/acknowledge" }
edges:
  - alerted -> log -> sort -> ask
  - { from: ask, if: tasks.sort.output.value.temporary, to: retry }
  - ask -> acknowledge
