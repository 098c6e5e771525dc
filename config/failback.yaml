# yaml-language-server: $schema=backorder.schema.json
# In place of cluster=failback: A gets null as soon as its call is on disk. See docs/failback.md.
listen: 10.0.0.5:20880
upstreams:
  shop:
    registry:
      zookeeper: [zk1:2181]
      service: com.acme.shop.*
      register: {group: backorder, protocol: dubbo}
routes:
  - name: notify-paid                  # void notifyPaid(String orderNo, BigDecimal amount)
    service: com.acme.shop.api.PaymentService
    method: notifyPaid
    request: {key: args.0}
    reply: {verdict: SUCCESS}
    resend: {mode: whole}
    answer: accepted
  - name: import-orders                # ImportResult importOrders(List<Order> orders)
    service: com.acme.shop.api.OrderService
    method: importOrders
    request: {items: args.0.*, key: item.orderNo}
    reply:
      rows:
        - {from: reply.successNos.*, key: row, verdict: SUCCESS}
        - {from: reply.failReasons.*, key: $key, reason: row, verdict: ERROR}
      unmentioned: BLOCKED
    resend: {mode: subset}
    answer: accepted
