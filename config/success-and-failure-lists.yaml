# yaml-language-server: $schema=backorder.schema.json
# The reply lists what succeeded and what failed. Anything in neither list was forgotten.
#
#   PushResult push(List<Order> orders)
#   PushResult { List<String> done; Map<String, String> failed; }

listen: 127.0.0.1:20880            # point the consumer here
admin:
  listen: 127.0.0.1:9880
store:
  path: data                       # relative to this file
upstreams:
  orders:
    addresses: [127.0.0.1:20881]   # the provider

routes:
  - name: push-orders
    service: com.acme.OrderService
    method: push
    upstream: orders
    request:
      items: args.0.*              # every element of the first argument
      key: item.id                 # the field by which the reply names an order
    reply:
      rows:
        - {from: reply.done.*, key: row, verdict: SUCCESS}
        - from: reply.failed.*
          key: $key                # the key of the map entry
          reason: row              # its value, shown to the operator
          verdict:                 # the first rule that applies
            - {if: {row: {matches: "(?i)duplicate"}}, then: SUCCESS}
            - {if: {row: {matches: "(?i)timeout|lock"}}, then: BLOCKED}
            - {if: {row: {matches: "(?i)invalid"}}, then: REJECTED}
            - ERROR
      unmentioned: BLOCKED
    resend:
      mode: subset                 # only if the provider tolerates receiving an order twice
