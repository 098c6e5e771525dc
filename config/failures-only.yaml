# yaml-language-server: $schema=backorder.schema.json
# The reply names only the failures, so silence means success. The ids travel in one string.
#
#   SendResult send(Message message)
#   Message { String toUser; String text; }          toUser is like "UserA|UserB"
#   SendResult { int errcode; String errmsg; String invalidUser; String throttledUser; }

listen: 127.0.0.1:20880            # point the consumer here
admin:
  listen: 127.0.0.1:9880
store:
  path: data                       # relative to this file
upstreams:
  messages:
    addresses: [127.0.0.1:20881]   # the provider

routes:
  - name: send-messages
    service: com.acme.MessageService
    method: send
    upstream: messages
    request:
      items: args.0.toUser.split().*
      separator: "|"
      key: item
      ignore_case: true            # the provider answers in lower case
      scope: args.0.text           # the same user under another text is another item
    reply:
      read_if: {reply.errcode: 0}  # without it, a call that failed whole would read as all done
      else: BLOCKED
      reason: reply.errmsg
      rows:
        - {from: reply.invalidUser.split().*, key: row, verdict: REJECTED}
        - {from: reply.throttledUser.split().*, key: row, verdict: BLOCKED}
      unmentioned: SUCCESS
    resend:
      mode: subset                 # only if the provider tolerates receiving a message twice
