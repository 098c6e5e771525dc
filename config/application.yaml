# yaml-language-server: $schema=backorder.schema.json
# Every write of the five services in tests/spring. A sets dubbo.consumer.group=backorder. Queries are relayed.
listen: 10.0.0.5:20880
upstreams:
  shop:
    registry: {zookeeper: [zk1:2181], service: com.acme.shop.*, register: {group: backorder, protocol: dubbo}}
routes:
  - name: import-orders
    service: com.acme.shop.api.OrderService
    method: importOrders
    request: {items: args.0.*, key: item.orderNo}
    reply:
      rows:
        - {from: reply.successNos.*, key: row, verdict: SUCCESS}
        - {from: reply.failReasons.*, key: $key, reason: row, verdict: ERROR}
      unmentioned: BLOCKED
    resend: {mode: subset}
  - name: sync-stock
    service: com.acme.shop.api.StockService
    method: syncStock
    request: {items: args.0.*, key: item.sku}
    reply: {rows: [{from: reply.data.*, key: row.sku, verdict: [{if: {row.success: true}, then: SUCCESS}, BLOCKED]}], unmentioned: BLOCKED}
    resend: {mode: subset}
  - name: results
    service: com.acme.shop.*
    method: [create*, save*, grant*, refund]
    reply: {verdict: [{if: {reply.code: 200}, then: SUCCESS}, {if: {reply.code: 503}, then: BLOCKED}, ERROR]}
    resend: {mode: whole}
  - name: booleans
    service: com.acme.shop.*
    method: [deduct*, release*, update*, use*]
    reply: {verdict: [{if: {reply: true}, then: SUCCESS}, ERROR]}
    resend: {mode: whole}
  - name: voids
    service: com.acme.shop.*
    method: [cancel*, delete*, notify*]
    reply: {verdict: SUCCESS}
    resend: {mode: whole}
