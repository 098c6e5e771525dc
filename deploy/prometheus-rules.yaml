# Give each ledger a job of its own, with `backorder` in its name. Replicas report the same ledger,
# so its gauges are taken with `max` and never summed.
groups:
  - name: backorder
    rules:
      - alert: BackorderDown
        expr: up{job=~".*backorder.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Backorder on {{ $labels.instance }} does not answer"
          description: Consumers that point at it cannot call. What it recorded is kept.

      - alert: BackorderStoreFailing
        expr: backorder_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Backorder on {{ $labels.instance }} cannot write to its store"
          description: Tracked calls are refused. /readyz gives the cause.

      - alert: BackorderNoLeader
        expr: max by (job) (backorder_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} resends or alerts"
          description: Check that the replicas can reach the store.

      - alert: BackorderCallsFailing
        expr: |
          sum by (job, route) (rate(backorder_calls_total{result="failed"}[5m]))
            / sum by (job, route) (rate(backorder_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the calls on {{ or $labels.route "no route" }} fail'
          description: The provider is away or slow, the store is failing, or the backlog is full.

      - alert: BackorderBreakerOpen
        expr: max by (job, upstream) (backorder_breaker_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Resends to {{ $labels.upstream }} wait for a good probe"
          description: The provider keeps failing. Resends resume by themselves once it answers.

      - alert: BackorderItemsNeedAPerson
        expr: max by (job, route) (backorder_items{status="ERROR"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Items on {{ $labels.route }} need a person: {{ $value }}"
          description: Open the route's errors in the console, then retry, resolve or discard them.

      - alert: BackorderOldOpenItem
        expr: max by (job, route) (backorder_oldest_open_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An item on {{ $labels.route }} has been open for {{ $value | humanizeDuration }}"
          description: It is in the first row of the route's ledger in the console.

      - alert: BackorderLeftPaused
        expr: max by (job, route) (backorder_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Resends on {{ $labels.route }} have been paused for over an hour"
          description: The audit record says who paused them, and why.

      - alert: BackorderAlertsNotArriving
        expr: |
          sum by (job, target) (rate(backorder_alerts_total{result="failed"}[5m])) > 0
            unless sum by (job, target) (rate(backorder_alerts_total{result="sent"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Backorder's alerts do not reach {{ $labels.target }}"
          description: They are kept and tried again. The log has the channel's answer.

      - alert: BackorderStoreSlow
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, le) (rate(backorder_store_commit_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes on {{ $labels.instance }} take {{ $value | humanizeDuration }}"
          description: Each tracked call waits for one. Check the disk, or Redis.
