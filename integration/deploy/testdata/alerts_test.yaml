# For `promtool test rules`. Two schedulers report the same gauges, and raise one alert.
rule_files: [../../../deploy/helm/segpurge/monitoring/alerts.yaml]
tests:
  - name: a busy, healthy fleet
    interval: 1m
    input_series:
      - {series: 'segpurge_minions{job="a",pod="1"}', values: 2x60}
      - {series: 'segpurge_minions{job="idle",pod="1"}', values: 0x60}
      - {series: 'segpurge_queue_depth{job="a",pod="1"}', values: 500x60}
      - {series: 'segpurge_queue_depth{job="idle",pod="1"}', values: 0x60}
      - {series: 'segpurge_oldest_waiting_request_seconds{job="a",pod="1"}', values: 14400+60x60}
      - {series: 'segpurge_oldest_waiting_request_seconds{job="a",pod="2"}', values: 14400+60x60}
      - {series: 'segpurge_unverified_replicas{job="a",pod="1"}', values: 0x39 4x20}
      - {series: 'segpurge_tasks_ended_total{job="a",pod="1",state="FAILED"}', values: 3x60}
      - {series: 'segpurge_tasks_ended_total{job="a",pod="1",state="COMPLETED"}', values: 0+1x60}
      - {series: 'segpurge_conflicts_total{job="a",pod="1",table="t"}', values: 0+1x60}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: []

  - name: Redis has gone
    interval: 1m
    input_series:
      - {series: 'segpurge_minions{job="a",pod="1"}', values: 2x10 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="SegpurgeDown"}', value: 1}]

  - name: all else goes wrong
    interval: 1m
    input_series:
      - {series: 'segpurge_minions{job="a",pod="1"}', values: 0x60}
      - {series: 'segpurge_minions{job="a",pod="2"}', values: 0x60}
      - {series: 'segpurge_queue_depth{job="a",pod="1"}', values: 5x60}
      - {series: 'segpurge_queue_depth{job="a",pod="2"}', values: 5x60}
      - {series: 'segpurge_oldest_waiting_request_seconds{job="a",pod="1"}', values: 20000+60x60}
      - {series: 'segpurge_unverified_replicas{job="a",pod="1"}', values: 1x60}
      - {series: 'segpurge_tasks_ended_total{job="a",pod="2",state="FAILED"}', values: 0x29 1x30}
      - {series: 'segpurge_conflicts_total{job="a",pod="1",table="t"}', values: 0+2x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="SegpurgeNoMinions"}', value: 1}
          - {labels: '{alertname="SegpurgeReplicasUnverified"}', value: 1}
          - {labels: '{alertname="SegpurgeTaskFailed"}', value: 1}
          - {labels: '{alertname="SegpurgeRequestWaiting"}', value: 1}
          - {labels: '{alertname="SegpurgeConflicts"}', value: 1}
