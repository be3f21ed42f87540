import { fileURLToPath } from "node:url";

/** A copy lies beside the flow, so that its first line holds offline and in any clone of the folder. */
export const SCHEMA_COPY = "baton.schema.json";
export const SCHEMA = fileURLToPath(new URL("../../schema/flow.schema.json", import.meta.url));

export const STARTER_FLOW = `# yaml-language-server: $schema=./${SCHEMA_COPY}
description: Greets someone
inputs:
  name: { type: string, default: world }

# Tasks run in written order, until you add edges.
tasks:
  greet:
    run: echo "Hello, $NAME!"
    env: { NAME: "\${{ inputs.name }}" }
    parse: text
    retry: { attempts: 3, delay: 1s }
  pause: { delay: 100ms }

outputs:
  greeting: \${{ tasks.greet.output }}

# On a server, this would also start it each weekday morning:
# triggers:
#   manual: { manual: {} }
#   mornings: { schedule: { cron: "0 9 * * MON-FRI", zone: UTC } }
`;

export const STARTER_TEST = `# Mocks stand in for commands, and the clock is virtual, so nothing runs or waits.
cases:
  - name: gives the greeting
    inputs: { name: Baton }
    mocks:
      greet: { output: "Hello, Baton!" }
    expect:
      path: [greet, pause]
      outputs: { greeting: "Hello, Baton!" }

  - name: gives up after three tries
    mocks:
      greet: { error: nobody is there }
    expect:
      error: nobody is there
      attempts: { greet: 3 }
      took: 2s
`;
