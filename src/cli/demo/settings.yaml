listen: 127.0.0.1:0
admin: {listen: 127.0.0.1:0}
upstreams:
  orders: {addresses: [PROVIDER]}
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
    resend:
      mode: subset
      backoff: {first: 2s}
notify:
  ops: {type: webhook, url: "http://WEBHOOK/"}
