# yaml-language-server: $schema=backorder.schema.json
# The reply gives only a count, so nobody knows which items are missing and all are sent again.
#
#   Result<Integer> saveAll(List<Product> products)

listen: 127.0.0.1:20880            # point the consumer here
admin:
  listen: 127.0.0.1:9880
store:
  path: data                       # relative to this file
upstreams:
  catalog:
    addresses: [127.0.0.1:20881]   # the provider

routes:
  - name: save-products
    service: com.acme.CatalogService
    method: saveAll
    upstream: catalog
    request:
      items: args.0.*
      key: item.sku                # keeps an old batch from overwriting a newer one
    reply:
      # For a Boolean: {reply: true}. For a void method: always.
      read_if: {reply.code: 200, reply.data: $sent}
      else: BLOCKED
      reason: reply.message
      unmentioned: SUCCESS
    resend:
      mode: whole                  # only if the provider tolerates receiving the batch twice
