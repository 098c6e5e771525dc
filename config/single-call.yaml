# yaml-language-server: $schema=backorder.schema.json
# Each call carries one thing, so the call is the item, and one verdict judges it.
#
#   Result<Long> save(User user)
#   Result<Void> updateAddress(User user)
#   Result<Void> remove(long userId)

listen: 127.0.0.1:20880            # point the consumer here
admin:
  listen: 127.0.0.1:9880
store:
  path: data                       # relative to this file
upstreams:
  users:
    addresses: [127.0.0.1:20881]   # the provider

routes:
  - name: users
    service: com.acme.UserService
    method: [save, update*, remove]
    request:
      key: item.userId             # keeps an old call from overwriting a newer one
      key_for: {remove: args.0}
    reply:
      reason: reply.message
      verdict:                     # for a void method: SUCCESS
        - {if: {reply.code: 200}, then: SUCCESS}
        - {if: {reply.code: 503}, then: BLOCKED}
        - ERROR
    resend:
      mode: whole                  # only if the provider tolerates receiving a call twice
