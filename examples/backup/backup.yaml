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
        # The timeout is also how long a host that is offline is waited for.
        snapshot: { run: [backup-step, snapshot], agent: "${{ host }}", timeout: 15m }
        # Only a host that has a snapshot gets here, so only such a host drops one.
        save:
          group:
            tasks:
              upload:
                run: [backup-step, upload]
                agent: ${{ host }}
                env: { TOKEN: "${{ secrets.backup_token }}" }
                timeout: 2h
              verify: &verify { run: [backup-step, verify], agent: "${{ host }}", timeout: 30m }
          finally:
            drop: { run: [backup-step, drop], agent: "${{ host }}", timeout: 15m }
  verify_all:
    each: { agents: { role: db }, as: host, parallel: 5, keep_going: true, tasks: { verify: *verify } }
edges:
  - nightly -> hosts
  - recheck -> verify_all
alerts:
  on_call:
    mail: on-call@example.com
    missing: { cron: "0 6 * * MON-FRI", zone: Europe/Berlin, except: holidays }
