# For `promtool test rules`. Each case has a series that must fire and one that must not.
rule_files: [../../deploy/boxlog.rules.yml]
evaluation_interval: 1m

tests:
  - name: a core that stays down, but not one that restarts
    interval: 1m
    input_series:
      - { series: 'up{job="boxlog", instance="a"}', values: 1 0 0 0 }
      - { series: 'up{job="boxlog", instance="b"}', values: 1 1 1 0 }
      - { series: 'up{job="other", instance="c"}', values: 0 0 0 0 }
    alert_rule_test:
      - eval_time: 3m
        alertname: BoxlogDown
        exp_alerts:
          - exp_labels: { severity: critical, job: boxlog, instance: a }
            exp_annotations:
              summary: The core on a does not answer.
              description: "See why with: journalctl -u boxlog"

  - name: damage, at once
    interval: 1m
    input_series:
      - { series: 'boxlog_log_damaged{instance="a"}', values: 0 1 }
      - { series: 'boxlog_log_damaged{instance="b"}', values: 0 0 }
    alert_rule_test:
      - eval_time: 1m
        alertname: BoxlogLogDamaged
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The log on a has a damaged line or a broken chain.
              description: "Find the line with: boxlog verify"

  - name: a large disk under a tenth, and a small one near its fixed reserve
    interval: 1m
    input_series:
      - { series: 'boxlog_disk_size_bytes{instance="large"}', values: 107374182400+0x3 }
      - { series: 'boxlog_disk_free_bytes{instance="large"}', values: 9663676416+0x3 }
      - { series: 'boxlog_disk_size_bytes{instance="small"}', values: 268435456+0x3 }
      - { series: 'boxlog_disk_free_bytes{instance="small"}', values: 67108864+0x3 }
      - { series: 'boxlog_disk_size_bytes{instance="fine"}', values: 107374182400+0x3 }
      - { series: 'boxlog_disk_free_bytes{instance="fine"}', values: 11811160064+0x3 }
    alert_rule_test:
      - eval_time: 3m
        alertname: BoxlogDiskLow
        exp_alerts:
          - exp_labels: { severity: warning, instance: large }
            exp_annotations:
              summary: The log's disk on large has 9GiB free.
              description: "Free the folders of ended tasks with: boxlog prune"
          - exp_labels: { severity: warning, instance: small }
            exp_annotations:
              summary: The log's disk on small has 64MiB free.
              description: "Free the folders of ended tasks with: boxlog prune"

  - name: a task at four fifths of its quota, until the total is raised
    interval: 1m
    input_series:
      - { series: 'boxlog_task_quota_used_bytes{instance="a", task="t1"}', values: 10 80 80 }
      - { series: 'boxlog_task_quota_limit_bytes{instance="a", task="t1"}', values: 100 100 500 }
      - { series: 'boxlog_task_quota_used_bytes{instance="a", task="t2"}', values: 79 79 79 }
      - { series: 'boxlog_task_quota_limit_bytes{instance="a", task="t2"}', values: 100 100 100 }
    alert_rule_test:
      - eval_time: 1m
        alertname: BoxlogTaskNearQuota
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, task: t1 }
            exp_annotations:
              summary: Task t1 on a has used 80% of its quota.
              description: "See where it went with: boxlog quota t1"
      - { eval_time: 2m, alertname: BoxlogTaskNearQuota }

  - name: the first refusal at a limit, but not a bad request or a counter that a restart reset
    interval: 1m
    input_series:
      - { series: 'boxlog_refused_total{instance="a", code="over_quota"}', values: 0 0 1+0x10 }
      - { series: 'boxlog_refused_total{instance="a", code="disk_full"}', values: 0 0 1+0x10 }
      - { series: 'boxlog_refused_total{instance="a", code="bad_request"}', values: 0+5x12 }
      - { series: 'boxlog_refused_total{instance="b", code="too_large"}', values: 7 7 0+0x10 }
    alert_rule_test:
      - eval_time: 2m
        alertname: BoxlogRefusals
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, code: over_quota }
            exp_annotations:
              summary: Requests on a are being refused as over_quota.
              description: "Find the task with: boxlog quota"
      - eval_time: 2m
        alertname: BoxlogDiskFull
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, code: disk_full }
            exp_annotations:
              summary: The log's disk on a is full, and events are being refused.
              description: Make room. Writes then work again with no restart.
      - { eval_time: 10m, alertname: BoxlogRefusals }
      - { eval_time: 10m, alertname: BoxlogDiskFull }

  - name: a reader that is stuck or far behind, but not one that keeps up with a busy log
    interval: 1m
    input_series:
      - { series: 'boxlog_reader_lag_events{instance="a", reader="stuck"}', values: 3+0x12 }
      - { series: 'boxlog_reader_lag_events{instance="a", reader="far"}', values: 62000-1000x12 }
      - { series: 'boxlog_reader_lag_events{instance="a", reader="busy"}', values: 9 40 7 52 3 9 40 7 52 3 9 40 44 }
      - { series: 'boxlog_reader_lag_events{instance="a", reader="idle"}', values: 0+0x12 }
    alert_rule_test:
      - { eval_time: 9m, alertname: BoxlogReaderLagging }
      - eval_time: 12m
        alertname: BoxlogReaderLagging
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, reader: stuck }
            exp_annotations:
              summary: Reader stuck on a is 3 events behind.
              description: "See its last error with: boxlog apps"
          - exp_labels: { severity: warning, instance: a, reader: far }
            exp_annotations:
              summary: Reader far on a is 50000 events behind.
              description: "See its last error with: boxlog apps"

  - name: an hour of high spending over all kinds, but not a large sum that was spent long ago
    interval: 1m
    input_series:
      - { series: 'boxlog_cost_cents_total{instance="a", kind="metered"}', values: 0+60x120 }
      - { series: 'boxlog_cost_cents_total{instance="a", kind="tool"}', values: 0+40x120 }
      - { series: 'boxlog_cost_cents_total{instance="b", kind="metered"}', values: 900000+1x120 }
    alert_rule_test:
      - { eval_time: 30m, alertname: BoxlogSpendHigh }
      - eval_time: 90m
        alertname: BoxlogSpendHigh
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Tasks on a have spent 6000 cents in an hour.
              description: "See on what with: boxlog cost --by task --since 1h"
