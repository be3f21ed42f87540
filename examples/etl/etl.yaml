description: Loads each CSV file that lands in inbox/, in chunks, then publishes and archives it
files: ["*.sh"]
inputs:
  file: { type: string }
  rows: { type: integer, default: 100, description: Rows in a chunk }
vars:
  # The folder above inbox/.
  data: ${{ inputs.file.split("/").slice(0, -2).join("/") }}
  work: ${{ vars.data }}/work/${{ run.id }}
triggers:
  landed:
    file: { path: data/inbox/*.csv, stable: 5s }
    input: { file: "${{ trigger.file.path }}" }
tasks:
  split:
    run: [./split.sh, "${{ inputs.file }}", "${{ vars.work }}", "${{ inputs.rows }}"]
    parse: lines
  load:
    # Files load one after another, so a flood of them leaves room for other flows.
    lock: warehouse
    each:
      in: ${{ tasks.split.output }}
      as: chunk
      parallel: 20
      tolerate: 1%
      tasks:
        insert:
          run: [./insert.sh, "${{ vars.work }}", "${{ chunk }}"]
          retry: { attempts: 2, delay: 1s }
          timeout: 10m
  publish:
    run: mkdir -p "$DATA/published" && find "$WORK/loaded" -type f | sort | xargs cat > "$DATA/published/$(basename "$FILE")"
    env: &places { DATA: "${{ vars.data }}", WORK: "${{ vars.work }}", FILE: "${{ inputs.file }}" }
  archive:
    run: mkdir -p "$DATA/archive" && ln -f "$WORK/source.csv" "$DATA/archive/$BATON_RUN_ID.csv"
    env: *places
alerts:
  on_call:
    call: page
    missing: "0 4 * * *"
outputs:
  chunks: ${{ tasks.split.output.length }}
