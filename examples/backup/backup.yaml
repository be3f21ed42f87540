description: Backs up every database host each business night, five at a time
calendars: { holidays: holidays.txt }
triggers:
  nightly: { schedule: { cron: "30 2 * * MON-FRI", zone: Europe/Berlin, except: holidays } }
  recheck: { manual: {} }
# It also keeps a backfill or a recheck from overlapping a night.
lock: backup
tasks:
  hosts:
    each:
      agents: { role: db }
      as: host
      parallel: 5
      keep_going: true
      tasks:
        # A retry starts a group over once its finally has run, so it takes a new snapshot.
        back_up:
          group:
            tasks:
              # The timeout is also how long a host that is offline is waited for.
              snapshot: { run: [backup-step, snapshot], agent: "${{ host }}", timeout: 15m }
              upload:
                run: [backup-step, upload]
                agent: ${{ host }}
                env: { TOKEN: "${{ secrets.backup_token }}" }
                timeout: 2h
              verify: &verify { run: [backup-step, verify], agent: "${{ host }}", timeout: 30m }
          finally:
            tidy:
              group:
                tasks:
                  look: { set: {} }
                  drop: { run: [backup-step, drop], agent: "${{ host }}", timeout: 15m }
                edges:
                  - { from: look, if: tasks.snapshot.status === "succeeded", to: drop }
  verify_all:
    each: { agents: { role: db }, as: host, parallel: 5, keep_going: true, tasks: { verify: *verify } }
edges:
  - nightly -> hosts
  - recheck -> verify_all
alerts:
  on_call:
    mail: on-call@example.com
    missing: { cron: "0 6 * * MON-FRI", zone: Europe/Berlin, except: holidays }
