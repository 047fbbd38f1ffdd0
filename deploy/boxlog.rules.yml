# docs/operations.md has a section for each alert.
groups:
  - name: boxlog
    rules:
      - alert: BoxlogDown
        expr: up{job="boxlog"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The core on {{ $labels.instance }} does not answer.
          description: "See why with: journalctl -u boxlog"

      - alert: BoxlogLogDamaged
        expr: boxlog_log_damaged == 1
        labels:
          severity: critical
        annotations:
          summary: The log on {{ $labels.instance }} has a damaged line or a broken chain.
          description: "Find the line with: boxlog verify"

      # Tasks are stopped at the reserve, 2% of the disk and 32 MiB at least. This fires at five times that.
      - alert: BoxlogDiskLow
        expr: boxlog_disk_free_bytes < clamp_min(0.1 * boxlog_disk_size_bytes, 160 * 2 ^ 20)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The log's disk on {{ $labels.instance }} has {{ $value | humanize1024 }}B free.
          description: "Free the folders of ended tasks with: boxlog prune"

      - alert: BoxlogDiskFull
        expr: increase(boxlog_refused_total{code="disk_full"}[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: The log's disk on {{ $labels.instance }} is full, and events are being refused.
          description: Make room. Writes then work again with no restart.

      - alert: BoxlogTaskNearQuota
        expr: boxlog_task_quota_used_bytes / boxlog_task_quota_limit_bytes >= 0.8
        labels:
          severity: warning
        annotations:
          summary: Task {{ $labels.task }} on {{ $labels.instance }} has used {{ $value | humanizePercentage }} of its quota.
          description: "See where it went with: boxlog quota {{ $labels.task }}"

      # The codes of a task that has met a limit. The others are a worker's own mistakes, or pass with a retry.
      - alert: BoxlogRefusals
        expr: increase(boxlog_refused_total{code=~"over_quota|too_large|too_many_pending"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Requests on {{ $labels.instance }} are being refused as {{ $labels.code }}.
          description: "Find the task with: boxlog quota"

      # Far behind, or behind and given nothing new: on a quiet box a stuck reader's lag stays small.
      - alert: BoxlogReaderLagging
        expr: >-
          boxlog_reader_lag_events > 10000
          or (boxlog_reader_lag_events > 0 and resets(boxlog_reader_lag_events[5m]) == 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Reader {{ $labels.reader }} on {{ $labels.instance }} is {{ $value }} events behind.
          description: "See its last error with: boxlog apps"

      # The threshold is in US cents. Set it above what a busy hour costs you.
      - alert: BoxlogSpendHigh
        expr: sum without (kind) (increase(boxlog_cost_cents_total[1h])) > 5000
        labels:
          severity: warning
        annotations:
          summary: Tasks on {{ $labels.instance }} have spent {{ $value | printf "%.0f" }} cents in an hour.
          description: "See on what with: boxlog cost --by task --since 1h"
