# The routes that the ledgers here were written under.
  - name: orders
    service: com.acme.OrderService
    method: push
    request: &request {items: args.0.*, key: item.id}
    reply: &reply
      rows:
        - {from: reply.done.*, key: row, verdict: SUCCESS}
        - from: reply.failed.*
          key: $key
          reason: row
          verdict: [{if: {row: invalid}, then: REJECTED}, ERROR]
      unmentioned: BLOCKED
    resend: {mode: subset, max_attempts: 3, backoff: {first: 20ms, max: 200ms}}
    dedupe: 1d
  - name: queued
    service: com.acme.OrderService
    method: queue
    request: *request
    reply: *reply
    resend: {mode: subset}
    answer: accepted
    order_by: item.amount
    callback: {webhook: {url: "${WEBHOOK}", secret: a-secret-for-the-tests-only}}
notify:
  ops: {type: webhook, url: "${WEBHOOK}"}
