# yaml-language-server: $schema=backorder.schema.json
# The reply names each failure by its row number.
#
#   Result<List<RowError>> importRows(String table, List<Row> rows)
#   RowError { int rowNumber; String code; String message; }

listen: 127.0.0.1:20880            # point the consumer here
admin:
  listen: 127.0.0.1:9880
store:
  path: data                       # relative to this file
upstreams:
  imports:
    addresses: [127.0.0.1:20881]   # the provider

routes:
  - name: import-rows
    service: com.acme.ImportService
    method: importRows
    upstream: imports
    request:
      items: args.1.*              # with no key, an item is known by its batch and position
    reply:
      read_if: {reply.success: true}
      else: BLOCKED
      rows:
        - from: reply.data.*
          index: row.rowNumber     # counts within the call that was sent, so within a resend too
          index_base: 1
          reason: row.message
          verdict: [{if: {row.code: [DEADLOCK, STOPPED]}, then: BLOCKED}, ERROR]
      unmentioned: SUCCESS
    resend:
      mode: subset                 # only if the provider tolerates receiving a row twice
