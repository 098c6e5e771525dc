# For `promtool test rules`. In the job `backorder` all is wrong, and in `backorder-well` nothing.
rule_files: [../../deploy/prometheus-rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="backorder"}', values: 0x70}
      - {series: 'backorder_store_failing{job="backorder"}', values: 1x70}
      - {series: 'backorder_leader{job="backorder"}', values: 0x70}
      - {series: 'backorder_calls_total{job="backorder", result="failed"}', values: 0+6x70}
      - {series: 'backorder_calls_total{job="backorder", result="replied"}', values: 0+60x70}
      - {series: 'backorder_breaker_open{job="backorder"}', values: 1x70}
      - {series: 'backorder_items{job="backorder", status="ERROR", instance="a"}', values: 3x70}
      - {series: 'backorder_items{job="backorder", status="ERROR", instance="b"}', values: 3x70}
      - {series: 'backorder_oldest_open_seconds{job="backorder"}', values: 0+60x70}
      - {series: 'backorder_paused{job="backorder"}', values: 1x70}
      - {series: 'backorder_alerts_total{job="backorder", result="failed"}', values: 0+4x70}
      - {series: 'backorder_alerts_total{job="backorder", result="sent"}', values: 9x70}
      - {series: 'backorder_store_commit_seconds_bucket{job="backorder", le="0.512"}', values: 0+1x70}
      - {series: 'backorder_store_commit_seconds_bucket{job="backorder", le="+Inf"}', values: 0+1x70}

      - {series: 'up{job="backorder-well"}', values: 1x70}
      - {series: 'backorder_leader{job="backorder-well", instance="a"}', values: 0x70}
      - {series: 'backorder_leader{job="backorder-well", instance="b"}', values: 1x70}
      - {series: 'backorder_calls_total{job="backorder-well", result="failed"}', values: 0+1x70}
      - {series: 'backorder_calls_total{job="backorder-well", result="replied"}', values: 0+60x70}
      - {series: 'backorder_items{job="backorder-well", status="ERROR"}', values: 0x70}
      - {series: 'backorder_items{job="backorder-well", status="SUCCESS"}', values: 0+9x70}
      - {series: 'backorder_alerts_total{job="backorder-well", result="failed"}', values: 0+1x70}
      - {series: 'backorder_alerts_total{job="backorder-well", result="sent"}', values: 0+1x70}
    promql_expr_test:
      - expr: count by (job, alertstate) (ALERTS)
        eval_time: 70m
        exp_samples:
          - {labels: '{job="backorder", alertstate="firing"}', value: 10}
