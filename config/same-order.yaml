# yaml-language-server: $schema=backorder.schema.json
# The reply has one row for each item, in the order of the request, and names no keys.
#
#   PutResult put(PutRequest request)
#   PutResult { int failedCount; List<Entry> records; }
#   Entry { String sequenceNumber; String errorCode; }

listen: 127.0.0.1:20880            # point the consumer here
admin:
  listen: 127.0.0.1:9880
store:
  path: data                       # relative to this file
upstreams:
  events:
    addresses: [127.0.0.1:20881]   # the provider

routes:
  - name: put-events
    service: com.acme.EventService
    method: put
    upstream: events
    request:
      items: args.0.records.*      # a List or an array: a HashSet has no order to rely on
      key: item.eventId            # optional here; it lets an operator search by id
    reply:
      rows:
        - from: reply.records.*
          index: $position         # a reply of another length is unreadable
          reason: row.errorCode
          verdict: [{if: {row.sequenceNumber: {present: true}}, then: SUCCESS}, BLOCKED]
      unmentioned: BLOCKED
      counts: {not_success: reply.failedCount}
    resend:
      mode: subset                 # only if the provider tolerates receiving an event twice
