# Prometheus alert rules for ketamux. Name this file under `rule_files`.
# An alert about a backend or a disagreement fires once, however many proxies see it.
# Only a far pool has ketamux_pool_backlog_keys. No client waits for such a pool, so the alerts that speak of failing or
# slow requests leave it to those of the group ketamux-regions.
groups:
  - name: ketamux-proxies
    rules:
      - alert: KetamuxUnreachable
        expr: up == 0 and on (job, instance) max_over_time(ketamux_build_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: The proxy has stopped or hangs, or its admin port cannot be reached.
      - alert: KetamuxRequestsFail
        expr: rate(ketamux_failed_requests_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Requests fail at {{ $labels.instance }}
          description: Clients see errors or forced misses. ketamux_backend_failures_total has the backend and the cause.
      - alert: KetamuxRequestsAreSlow
        expr: |
          rate(ketamux_slow_requests_total[5m])
            / (rate(ketamux_requests_total[5m]) + rate(ketamux_gets_total[5m])) > 1 / 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Many requests are slow at {{ $labels.instance }}
          description: /slow lists the latest, each with its key and backend.
      - alert: KetamuxMissesAreForced
        expr: |
          sum by (job, instance) (rate(ketamux_misses_total{cause!="absent"}[5m]))
            / sum by (job, instance) (rate(ketamux_gets_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of reads at {{ $labels.instance }} miss though the key may exist
          description: ketamux_misses_total has the causes, and `ketamux explain KEY` that of one key.
      - alert: KetamuxCacheWasFlushed
        expr: increase(ketamux_flushes_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: A client sent flush_all through {{ $labels.instance }}
          description: /audit says who.
      - alert: KetamuxReloadFailed
        expr: ketamux_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its file"
          description: The file is bad, and the next start will fail. `ketamux check` says why.
      - alert: KetamuxCertificateExpires
        expr: ketamux_certificate_seconds_left < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: A certificate of {{ $labels.instance }} has under 14 days left
          description: Renew it, and reload.
      - alert: KetamuxDiscoveryFails
        expr: ketamux_failing_discoveries > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Discovery fails at {{ $labels.instance }}
          description: The list of backends may be out of date. The log has the cause.
      - alert: KetamuxLoginsFail
        expr: rate(ketamux_failed_logins_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Logins fail at {{ $labels.instance }}
          description: A client has a wrong password, or guesses.
      - alert: KetamuxWaitsExpire
        expr: rate(ketamux_expired_waits_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Writes or clients wait too long at {{ $labels.instance }}
          description: Writes failed behind a slow backend or proxy, or clients were closed for lack of memory.
      - alert: KetamuxMemoryIsShort
        expr: ketamux_buffered_bytes / ketamux_memory_limit_bytes > 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near limits.memory"
          description: Clients are being slowed down. /clients and /hotkeys?by=bytes show who moves the bytes.
      - alert: KetamuxClientsAreRefused
        expr: rate(ketamux_refused_clients_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} turns clients away"
          description: It is at limits.clients, or has too few descriptors.
      - alert: KetamuxLogLinesAreDropped
        expr: increase(ketamux_dropped_log_lines_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} drops lines of its log"
          description: Whatever reads the log is not keeping up.

  - name: ketamux-backends
    rules:
      - alert: KetamuxPoolIsDown
        expr: |
          sum by (job, instance, pool) (ketamux_backend_state{state="up"}) == 0
            unless on (job, instance, pool) ketamux_pool_backlog_keys
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} has no backend up at {{ $labels.instance }}
          description: Every request for it fails.
      - alert: KetamuxPoolHasNoLease
        expr: |
          ketamux_pool_has_lease == 0
            unless on (job, instance, pool) sum by (job, instance, pool) (ketamux_backend_state{state="up"}) == 0
            unless on (job, instance, pool) ketamux_pool_backlog_keys
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} has no lease at {{ $labels.instance }}
          description: It cannot read the other proxies' notices on its backends, so it serves nothing. Its log says why.
      - alert: KetamuxProxiesDisagree
        expr: max by (job, pool) (ketamux_pool_contested_share) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Proxies disagree on {{ $value | humanizePercentage }} of the keys in pool {{ $labels.pool }}
          description: Those keys are not cached. The dashboard says who differs, and how. See docs/symptoms.md.
      - alert: KetamuxBackendIsDown
        expr: max by (job, pool, backend) (ketamux_backend_state{state="down"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} is down"
          description: It is ejected, since one proxy or more cannot reach it. Their dashboards show the last error.
      - alert: KetamuxBackendIsSilent
        expr: |
          max by (job, pool, backend) (ketamux_backend_answers) == 0
            and max by (job, pool, backend) (
              ketamux_backend_state{state="up"} unless on (job, instance, pool) ketamux_pool_backlog_keys
            ) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} answers no proxy, and is not ejected"
          description: Requests for its keys fail. Look at its host, and at `health` in the proxies' files.
      - alert: KetamuxBackendIsSilentForSome
        expr: |
          max by (job, pool, backend) (
            ketamux_backend_state{state="up"} and ignoring (state) ketamux_backend_answers == 0
              unless on (job, instance, pool) ketamux_pool_backlog_keys
          ) == 1 and max by (job, pool, backend) (ketamux_backend_answers) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} answers only some proxies, and is not ejected"
          description: The others fail requests for its keys. ketamux_backend_answers is 0 at those.
      - alert: KetamuxBackendDoesNotRejoin
        expr: max by (job, pool, backend) (ketamux_backend_state{state="recovering"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} answers, and is still out of service"
          description: Some proxy has yet to catch it up. See ketamux_backend_journal_keys, and its last error.
      - alert: KetamuxBackendFlaps
        expr: max by (job, pool, backend) (increase(ketamux_backend_ejections_total[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} comes and goes"
          description: It went down more than twice in 15 minutes.
      - alert: KetamuxBackendIsSlow
        expr: |
          histogram_quantile(0.5, sum by (job, pool, backend, le) (
            rate(ketamux_backend_latency_seconds_bucket[5m]) unless on (job, instance, pool) ketamux_pool_backlog_keys
          )) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} is slow"
          description: Half of its replies take over 10 ms. Look at its host and network, and at /hotkeys?by=bytes.
      - alert: KetamuxBackendRefusesWrites
        expr: |
          sum by (job, pool, backend, kind) (rate(ketamux_backend_refusals_total{kind=~"too_large|out_of_memory"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} refuses writes as {{ $labels.kind }}"
          description: Raise memcached's -I for too_large, or its -m for out_of_memory.
      - alert: KetamuxBackendEvictsFast
        expr: |
          max by (job, pool, backend) (
            rate(ketamux_backend_server_evictions_total[15m]) * 3600 / ketamux_backend_server_curr_items
          ) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} evicts all that it holds within an hour"
          description: It is too small for its keys. Give it more memory, or add backends.
      - alert: KetamuxBackendIsShortOfConnections
        expr: |
          max by (job, pool, backend) (
            ketamux_backend_server_curr_connections / ketamux_backend_server_max_connections
          ) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} is near its limit of connections"
          description: Raise memcached's -c.
      - alert: KetamuxJournalOverflowed
        expr: max by (job, pool, backend) (increase(ketamux_backend_journal_overflows_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The journal of {{ $labels.backend }} in pool {{ $labels.pool }} overflowed
          description: The backend returns as if empty. Raise limits.journal.
      - alert: KetamuxBackendHasFallbacks
        expr: |
          max by (job, pool, backend) (
            ketamux_backend_fallbacks unless on (job, instance, pool) ketamux_pool_backlog_keys
          ) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.backend }} in pool {{ $labels.pool }} cannot support a feature"
          description: The dashboard names the cause and the remedy. See docs/protocol.md.

  - name: ketamux-regions
    rules:
      - alert: KetamuxFarPoolIsBehind
        expr: max by (job, pool) (ketamux_pool_backlog_age_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Far pool {{ $labels.pool }} is {{ $value | humanizeDuration }} behind
          description: Its clients may read old values. `ketamux status` says why the writes do not arrive.
      # A new process can count a loss before it is first scraped, which increase() does not see.
      - alert: KetamuxBacklogWasLost
        expr: |
          max by (job, pool) (
            increase(ketamux_pool_backlog_losses_total[1h]) > 0
              or (ketamux_pool_backlog_losses_total > 0 unless ketamux_pool_backlog_losses_total offset 1h)
              or ketamux_pool_backlog_needs_flush == 1
          )
        labels: {severity: warning}
        annotations:
          summary: Keys of the backlog for far pool {{ $labels.pool }} were lost
          description: A backlog overflowed, or ended with its proxy, so that region is flushed. See docs/regions.md.

  - name: ketamux-fleet
    rules:
      - alert: KetamuxMemberHasNoLease
        expr: ketamux_fleet_has_lease == 0 unless max_over_time(ketamux_fleet_is_refused[2m]) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} goes on without its fleet"
          description: It serves, but cannot reach the fleet's store or cannot use its view. /fleet has the cause.
      # The gauge is 1 only for a moment after each refusal.
      - alert: KetamuxStoreRefusesChanges
        expr: max_over_time(ketamux_fleet_is_refused[2m]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The fleet's store refuses the changes of {{ $labels.instance }}
          description: It serves, and ejects backends, but drains fail. /fleet has the cause and the remedy.
      - alert: KetamuxFileIsBehind
        expr: ketamux_fleet_file_is_behind == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The file of {{ $labels.instance }} differs from its fleet's layout
          description: A deploy has not finished. /fleet says whom the change waits for.
