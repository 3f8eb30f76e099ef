# For `promtool test rules`. In each case the series called bad must fire the alert, and those called good must not.
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="bad"}', values: '1 0x69'}
      - {series: 'up{instance="good"}', values: '1x70'}
      - {series: 'ketamux_build_info{instance="bad"}', values: '1'}
      - {series: 'ketamux_build_info{instance="good"}', values: '1x70'}
    alert_rule_test:
      - alertname: KetamuxUnreachable
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations:
              summary: bad does not answer scrapes
              description: The proxy has stopped or hangs, or its admin port cannot be reached.
  - interval: 1m
    input_series:
      - {series: 'ketamux_failed_requests_total{instance="bad"}', values: '0+60x70'}
      - {series: 'ketamux_failed_requests_total{instance="good"}', values: '7x70'}
    alert_rule_test:
      - alertname: KetamuxRequestsFail
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations:
              summary: Requests fail at bad
              description: Clients see errors or forced misses. ketamux_backend_failures_total has the backend and the cause.
  - interval: 1m
    input_series:
      - {series: 'ketamux_slow_requests_total{instance="bad"}', values: '0+20x70'}
      - {series: 'ketamux_slow_requests_total{instance="good"}', values: '0+5x70'}
      - {series: 'ketamux_requests_total{instance="bad"}', values: '0+100x70'}
      - {series: 'ketamux_requests_total{instance="good"}', values: '0+100x70'}
      - {series: 'ketamux_gets_total{instance="bad"}', values: '0+900x70'}
      - {series: 'ketamux_gets_total{instance="good"}', values: '0+900x70'}
    alert_rule_test:
      - alertname: KetamuxRequestsAreSlow
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: Many requests are slow at bad
              description: /slow lists the latest, each with its key and backend.
  - interval: 1m
    input_series:
      - {series: 'ketamux_misses_total{instance="bad",cause="floor"}', values: '0+60x70'}
      - {series: 'ketamux_misses_total{instance="good",cause="floor"}', values: '0+40x70'}
      - {series: 'ketamux_misses_total{instance="bad",cause="absent"}', values: '0+500x70'}
      - {series: 'ketamux_misses_total{instance="good",cause="absent"}', values: '0+500x70'}
      - {series: 'ketamux_gets_total{instance="bad"}', values: '0+1000x70'}
      - {series: 'ketamux_gets_total{instance="good"}', values: '0+1000x70'}
    alert_rule_test:
      - alertname: KetamuxMissesAreForced
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: Over 5% of reads at bad miss though the key may exist
              description: ketamux_misses_total has the causes, and `ketamux explain KEY` that of one key.
  - interval: 1m
    input_series:
      - {series: 'ketamux_flushes_total{instance="bad"}', values: '0x55 1x14'}
      - {series: 'ketamux_flushes_total{instance="good"}', values: '7x70'}
    alert_rule_test:
      - alertname: KetamuxCacheWasFlushed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, instance: bad}
            exp_annotations:
              summary: A client sent flush_all through bad
              description: /audit says who.
  - interval: 1m
    input_series:
      - {series: 'ketamux_last_reload_failed{instance="bad"}', values: '1x70'}
      - {series: 'ketamux_last_reload_failed{instance="good"}', values: '0x70'}
    alert_rule_test:
      - alertname: KetamuxReloadFailed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: bad refused its file
              description: The file is bad, and the next start will fail. `ketamux check` says why.
  - interval: 1m
    input_series:
      - {series: 'ketamux_certificate_seconds_left{instance="bad"}', values: '1200000x70'}
      - {series: 'ketamux_certificate_seconds_left{instance="good"}', values: '1300000x70'}
    alert_rule_test:
      - alertname: KetamuxCertificateExpires
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: A certificate of bad has under 14 days left
              description: Renew it, and reload.
  - interval: 1m
    input_series:
      - {series: 'ketamux_failing_discoveries{instance="bad"}', values: '1x70'}
      - {series: 'ketamux_failing_discoveries{instance="good"}', values: '0x70'}
    alert_rule_test:
      - alertname: KetamuxDiscoveryFails
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: Discovery fails at bad
              description: The list of backends may be out of date. The log has the cause.
  - interval: 1m
    input_series:
      - {series: 'ketamux_failed_logins_total{instance="bad"}', values: '0+60x70'}
      - {series: 'ketamux_failed_logins_total{instance="good"}', values: '7x70'}
    alert_rule_test:
      - alertname: KetamuxLoginsFail
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: Logins fail at bad
              description: A client has a wrong password, or guesses.
  - interval: 1m
    input_series:
      - {series: 'ketamux_expired_waits_total{instance="bad"}', values: '0+60x70'}
      - {series: 'ketamux_expired_waits_total{instance="good"}', values: '7x70'}
    alert_rule_test:
      - alertname: KetamuxWaitsExpire
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: Writes or clients wait too long at bad
              description: Writes failed behind a slow backend or proxy, or clients were closed for lack of memory.
  - interval: 1m
    input_series:
      - {series: 'ketamux_buffered_bytes{instance="bad"}', values: '80x70'}
      - {series: 'ketamux_buffered_bytes{instance="good"}', values: '70x70'}
      - {series: 'ketamux_memory_limit_bytes{instance="bad"}', values: '100x70'}
      - {series: 'ketamux_memory_limit_bytes{instance="good"}', values: '100x70'}
    alert_rule_test:
      - alertname: KetamuxMemoryIsShort
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: bad is near limits.memory
              description: Clients are being slowed down. /clients and /hotkeys?by=bytes show who moves the bytes.
  - interval: 1m
    input_series:
      - {series: 'ketamux_refused_clients_total{instance="bad"}', values: '0+60x70'}
      - {series: 'ketamux_refused_clients_total{instance="good"}', values: '7x70'}
    alert_rule_test:
      - alertname: KetamuxClientsAreRefused
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations:
              summary: bad turns clients away
              description: It is at limits.clients, or has too few descriptors.
  - interval: 1m
    input_series:
      - {series: 'ketamux_dropped_log_lines_total{instance="bad"}', values: '0+60x70'}
      - {series: 'ketamux_dropped_log_lines_total{instance="good"}', values: '7x70'}
    alert_rule_test:
      - alertname: KetamuxLogLinesAreDropped
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, instance: bad}
            exp_annotations:
              summary: bad drops lines of its log
              description: Whatever reads the log is not keeping up.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_state{instance="bad",pool="p",backend="b",state="up"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="good",pool="p",backend="b",state="up"}', values: '1x70'}
    alert_rule_test:
      - alertname: KetamuxPoolIsDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, pool: p}
            exp_annotations:
              summary: Pool p has no backend up at bad
              description: Every request for it fails.
  - interval: 1m
    input_series:
      - {series: 'ketamux_pool_has_lease{instance="bad",pool="p"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="bad",pool="p",backend="b",state="up"}', values: '1x70'}
      - {series: 'ketamux_pool_has_lease{instance="good",pool="p"}', values: '1x59 0 1x9'}
      - {series: 'ketamux_backend_state{instance="good",pool="p",backend="b",state="up"}', values: '1x70'}
      - {series: 'ketamux_pool_has_lease{instance="down",pool="p"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="down",pool="p",backend="b",state="up"}', values: '0x70'}
    alert_rule_test:
      - alertname: KetamuxPoolHasNoLease
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, pool: p}
            exp_annotations:
              summary: Pool p has no lease at bad
              description: It cannot read the other proxies' notices on its backends, so it serves nothing. Its log says why.
  - interval: 1m
    input_series:
      - {series: 'ketamux_pool_contested_share{instance="a",pool="bad"}', values: '0.25x70'}
      - {series: 'ketamux_pool_contested_share{instance="b",pool="bad"}', values: '0.1x70'}
      - {series: 'ketamux_pool_contested_share{instance="a",pool="good"}', values: '0x52 0.25x17'}
    alert_rule_test:
      - alertname: KetamuxProxiesDisagree
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: bad}
            exp_annotations:
              summary: Proxies disagree on 25% of the keys in pool bad
              description: Those keys are not cached. The dashboard says who differs, and how. See docs/symptoms.md.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_state{pool="p",backend="bad",state="down"}', values: '1x70'}
      - {series: 'ketamux_backend_state{pool="p",backend="good",state="down"}', values: '0x58 1 1 0x9'}
    alert_rule_test:
      - alertname: KetamuxBackendIsDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p is down
              description: It is ejected, since one proxy or more cannot reach it. Their dashboards show the last error.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_answers{instance="a",pool="p",backend="bad"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="bad",state="up"}', values: '1x70'}
      - {series: 'ketamux_backend_answers{instance="a",pool="p",backend="ejected"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="ejected",state="up"}', values: '0x70'}
      - {series: 'ketamux_backend_answers{instance="a",pool="p",backend="cut"}', values: '0x70'}
      - {series: 'ketamux_backend_answers{instance="b",pool="p",backend="cut"}', values: '1x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="cut",state="up"}', values: '1x70'}
    alert_rule_test:
      - alertname: KetamuxBackendIsSilent
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p answers no proxy, and is not ejected
              description: Requests for its keys fail. Look at its host, and at `health` in the proxies' files.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_answers{instance="a",pool="p",backend="bad"}', values: '0x70'}
      - {series: 'ketamux_backend_answers{instance="b",pool="p",backend="bad"}', values: '1x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="bad",state="up"}', values: '1x70'}
      - {series: 'ketamux_backend_answers{instance="a",pool="p",backend="good"}', values: '1x70'}
      - {series: 'ketamux_backend_answers{instance="b",pool="p",backend="good"}', values: '1x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="good",state="up"}', values: '1x70'}
      - {series: 'ketamux_backend_answers{instance="a",pool="p",backend="ejected"}', values: '0x70'}
      - {series: 'ketamux_backend_answers{instance="b",pool="p",backend="ejected"}', values: '1x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="ejected",state="up"}', values: '0x70'}
      - {series: 'ketamux_backend_answers{instance="a",pool="p",backend="dead"}', values: '0x70'}
      - {series: 'ketamux_backend_answers{instance="b",pool="p",backend="dead"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="dead",state="up"}', values: '1x70'}
    alert_rule_test:
      - alertname: KetamuxBackendIsSilentForSome
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p answers only some proxies, and is not ejected
              description: The others fail requests for its keys. ketamux_backend_answers is 0 at those.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="bad",state="recovering"}', values: '1x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="p",backend="good",state="recovering"}', values: '0x50 1x19'}
    alert_rule_test:
      - alertname: KetamuxBackendDoesNotRejoin
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p answers, and is still out of service
              description: Some proxy has yet to catch it up. See ketamux_backend_journal_keys, and its last error.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_ejections_total{pool="p",backend="bad"}', values: '0+1x70'}
      - {series: 'ketamux_backend_ejections_total{pool="p",backend="good"}', values: '0x55 1x14'}
    alert_rule_test:
      - alertname: KetamuxBackendFlaps
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p comes and goes
              description: It went down more than twice in 15 minutes.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_latency_seconds_bucket{pool="p",backend="bad",le="0.008192"}', values: '0+10x70'}
      - {series: 'ketamux_backend_latency_seconds_bucket{pool="p",backend="good",le="0.008192"}', values: '0+50x70'}
      - {series: 'ketamux_backend_latency_seconds_bucket{pool="p",backend="bad",le="0.065536"}', values: '0+60x70'}
      - {series: 'ketamux_backend_latency_seconds_bucket{pool="p",backend="good",le="0.065536"}', values: '0+60x70'}
      - {series: 'ketamux_backend_latency_seconds_bucket{pool="p",backend="bad",le="+Inf"}', values: '0+60x70'}
      - {series: 'ketamux_backend_latency_seconds_bucket{pool="p",backend="good",le="+Inf"}', values: '0+60x70'}
    alert_rule_test:
      - alertname: KetamuxBackendIsSlow
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p is slow
              description: Half of its replies take over 10 ms. Look at its host and network, and at /hotkeys?by=bytes.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_refusals_total{pool="p",backend="bad",kind="too_large"}', values: '0+60x70'}
      - {series: 'ketamux_backend_refusals_total{pool="p",backend="good",kind="too_large"}', values: '7x70'}
      - {series: 'ketamux_backend_refusals_total{pool="p",backend="bad",kind="not_a_number"}', values: '0+60x70'}
      - {series: 'ketamux_backend_refusals_total{pool="p",backend="good",kind="not_a_number"}', values: '0+60x70'}
    alert_rule_test:
      - alertname: KetamuxBackendRefusesWrites
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad, kind: too_large}
            exp_annotations:
              summary: bad in pool p refuses writes as too_large
              description: Raise memcached's -I for too_large, or its -m for out_of_memory.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_server_evictions_total{pool="p",backend="bad"}', values: '0+60x70'}
      - {series: 'ketamux_backend_server_evictions_total{pool="p",backend="good"}', values: '0+60x70'}
      - {series: 'ketamux_backend_server_curr_items{pool="p",backend="bad"}', values: '3000x70'}
      - {series: 'ketamux_backend_server_curr_items{pool="p",backend="good"}', values: '4000x70'}
    alert_rule_test:
      - alertname: KetamuxBackendEvictsFast
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p evicts all that it holds within an hour
              description: It is too small for its keys. Give it more memory, or add backends.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_server_curr_connections{pool="p",backend="bad"}', values: '950x70'}
      - {series: 'ketamux_backend_server_curr_connections{pool="p",backend="good"}', values: '900x70'}
      - {series: 'ketamux_backend_server_max_connections{pool="p",backend="bad"}', values: '1024x70'}
      - {series: 'ketamux_backend_server_max_connections{pool="p",backend="good"}', values: '1024x70'}
    alert_rule_test:
      - alertname: KetamuxBackendIsShortOfConnections
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p is near its limit of connections
              description: Raise memcached's -c.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_journal_overflows_total{pool="p",backend="bad"}', values: '0x30 1x39'}
      - {series: 'ketamux_backend_journal_overflows_total{pool="p",backend="good"}', values: '7x70'}
    alert_rule_test:
      - alertname: KetamuxJournalOverflowed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, backend: bad}
            exp_annotations:
              summary: The journal of bad in pool p overflowed
              description: The backend returns as if empty. Raise limits.journal.
  - interval: 1m
    input_series:
      - {series: 'ketamux_backend_fallbacks{pool="p",backend="bad"}', values: '1x70'}
      - {series: 'ketamux_backend_fallbacks{pool="p",backend="good"}', values: '0x70'}
    alert_rule_test:
      - alertname: KetamuxBackendHasFallbacks
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, pool: p, backend: bad}
            exp_annotations:
              summary: bad in pool p cannot support a feature
              description: The dashboard names the cause and the remedy. See docs/protocol.md.
  - interval: 1m
    input_series:
      - {series: 'ketamux_fleet_has_lease{instance="bad"}', values: '0x70'}
      - {series: 'ketamux_fleet_is_refused{instance="bad"}', values: '0x70'}
      - {series: 'ketamux_fleet_has_lease{instance="good"}', values: '1x70'}
      - {series: 'ketamux_fleet_has_lease{instance="refused"}', values: '0x70'}
      - {series: 'ketamux_fleet_is_refused{instance="refused"}', values: '1x70'}
    alert_rule_test:
      - alertname: KetamuxMemberHasNoLease
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: bad goes on without its fleet
              description: It serves, but cannot reach the fleet's store or cannot use its view. /fleet has the cause.
  - interval: 1m
    input_series:
      - {series: 'ketamux_fleet_is_refused{instance="bad"}', values: '0x50 1 0 1 0 1 0 1 0 1 0'}
      - {series: 'ketamux_fleet_is_refused{instance="good"}', values: '0x58 1 0x10'}
    alert_rule_test:
      - alertname: KetamuxStoreRefusesChanges
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: The fleet's store refuses the changes of bad
              description: It serves, and ejects backends, but drains fail. /fleet has the cause and the remedy.
  - interval: 1m
    input_series:
      - {series: 'ketamux_fleet_file_is_behind{instance="bad"}', values: '1x70'}
      - {series: 'ketamux_fleet_file_is_behind{instance="good"}', values: '0x45 1x24'}
    alert_rule_test:
      - alertname: KetamuxFileIsBehind
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: The file of bad differs from its fleet's layout
              description: A deploy has not finished. /fleet says whom the change waits for.
  - interval: 1m
    input_series:
      - {series: 'ketamux_pool_backlog_age_seconds{instance="a",pool="bad"}', values: '0x50 60+60x19'}
      - {series: 'ketamux_pool_backlog_age_seconds{instance="b",pool="bad"}', values: '0x70'}
      - {series: 'ketamux_pool_backlog_age_seconds{instance="a",pool="good"}', values: '0.2x59 45 0x9'}
    alert_rule_test:
      - alertname: KetamuxFarPoolIsBehind
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, pool: bad}
            exp_annotations:
              summary: Far pool bad is 10m 0s behind
              description: Its clients may read old values. `ketamux status` says why the writes do not arrive.
  - interval: 1m
    input_series:
      - {series: 'ketamux_pool_backlog_losses_total{pool="bad"}', values: '0x100 1x29'}
      - {series: 'ketamux_pool_backlog_losses_total{pool="bad-at-start"}', values: '_x100 1x29'}
      - {series: 'ketamux_pool_backlog_losses_total{pool="bad-and-unflushed"}', values: '1x130'}
      - {series: 'ketamux_pool_backlog_needs_flush{pool="bad-and-unflushed"}', values: '1x130'}
      - {series: 'ketamux_pool_backlog_losses_total{pool="good"}', values: '0 1x129'}
      - {series: 'ketamux_pool_backlog_needs_flush{pool="good"}', values: '0 1 0x128'}
      - {series: 'ketamux_pool_backlog_losses_total{pool="good-at-start"}', values: '_x100 0x29'}
    alert_rule_test:
      - alertname: KetamuxBacklogWasLost
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, pool: bad}
            exp_annotations:
              summary: Keys of the backlog for far pool bad were lost
              description: A backlog overflowed, or ended with its proxy, so that region is flushed. See docs/regions.md.
          - exp_labels: {severity: warning, pool: bad-at-start}
            exp_annotations:
              summary: Keys of the backlog for far pool bad-at-start were lost
              description: A backlog overflowed, or ended with its proxy, so that region is flushed. See docs/regions.md.
          - exp_labels: {severity: warning, pool: bad-and-unflushed}
            exp_annotations:
              summary: Keys of the backlog for far pool bad-and-unflushed were lost
              description: A backlog overflowed, or ended with its proxy, so that region is flushed. See docs/regions.md.
  # Far pools that are cut off, silent, distant and made of proxies. For the proxy `there`, one is its own pool.
  - interval: 1m
    input_series:
      - {series: 'ketamux_pool_backlog_keys{instance="a",pool="cut"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="cut",backend="b",state="up"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="there",pool="cut",backend="b",state="up"}', values: '0x70'}
      - {series: 'ketamux_pool_backlog_keys{instance="a",pool="far"}', values: '0x70'}
      - {series: 'ketamux_pool_has_lease{instance="a",pool="far"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="far",backend="b",state="up"}', values: '1x70'}
      - {series: 'ketamux_backend_answers{instance="a",pool="far",backend="b"}', values: '0x70'}
      - {series: 'ketamux_backend_state{instance="a",pool="far",backend="c",state="up"}', values: '1x70'}
      - {series: 'ketamux_backend_answers{instance="a",pool="far",backend="c"}', values: '0x70'}
      - {series: 'ketamux_backend_answers{instance="b",pool="far",backend="c"}', values: '1x70'}
      - {series: 'ketamux_backend_fallbacks{instance="a",pool="far",backend="b"}', values: '2x70'}
      - {series: 'ketamux_backend_latency_seconds_bucket{instance="a",pool="far",backend="b",le="0.05"}', values: '0x70'}
      - {series: 'ketamux_backend_latency_seconds_bucket{instance="a",pool="far",backend="b",le="+Inf"}', values: '0+60x70'}
    alert_rule_test:
      - alertname: KetamuxPoolIsDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, instance: there, pool: cut}
            exp_annotations:
              summary: Pool cut has no backend up at there
              description: Every request for it fails.
      - {alertname: KetamuxPoolHasNoLease, eval_time: 1h, exp_alerts: []}
      - {alertname: KetamuxBackendIsSilent, eval_time: 1h, exp_alerts: []}
      - {alertname: KetamuxBackendIsSilentForSome, eval_time: 1h, exp_alerts: []}
      - {alertname: KetamuxBackendIsSlow, eval_time: 1h, exp_alerts: []}
      - {alertname: KetamuxBackendHasFallbacks, eval_time: 1h, exp_alerts: []}
