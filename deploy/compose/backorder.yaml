listen: 0.0.0.0:20880
admin:
  listen: 0.0.0.0:9880
  token: ${BACKORDER_TOKEN}
  url: http://127.0.0.1:9880/
store:
  redis: redis://redis:6379
upstreams:
  orders:
    addresses: ["${PROVIDER}"]
routes:
  - name: push-orders
    service: com.acme.OrderService
    method: push
    request: {items: args.0.*, key: item.id}
    reply:
      rows:
        - {from: reply.done.*, key: row, verdict: SUCCESS}
        - {from: reply.failed.*, key: $key, reason: row, verdict: ERROR}
      unmentioned: BLOCKED
    resend: {mode: never}  # `subset`, once you know that B deduplicates items
