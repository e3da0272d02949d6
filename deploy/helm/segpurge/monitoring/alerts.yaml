# Every scheduler reports the whole fleet's gauges, so those take the max. Each counts only its own work, so counters are summed.
groups:
  - name: segpurge
    rules:
      - alert: SegpurgeDown
        expr: absent(segpurge_minions)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scheduler answers, or none reaches Redis. No purge starts or goes on.
      - alert: SegpurgeNoMinions
        expr: max by (namespace, job) (segpurge_queue_depth) > 0 and max by (namespace, job) (segpurge_minions) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Purges are waiting and no minion is running.
      - alert: SegpurgeReplicasUnverified
        expr: max by (namespace, job) (segpurge_unverified_replicas) > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: Pinot servers may still serve purged rows. `segpurge status TASK` says which.
      - alert: SegpurgeTaskFailed
        expr: sum by (namespace, job) (increase(segpurge_tasks_ended_total{state="FAILED"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A purge ended incomplete. Find it with `segpurge status`, mend the cause, and resume it.
      - alert: SegpurgeRequestWaiting
        expr: max by (namespace, job) (segpurge_oldest_waiting_request_seconds) > 6 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A purge has not ended after 6 hours. `segpurge status TASK` says what it waits for.
      - alert: SegpurgeConflicts
        expr: sum by (namespace, job, table) (increase(segpurge_conflicts_total[15m])) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Another writer keeps changing {{ $labels.table }} under a purge. Pause its compaction or its pushes.
