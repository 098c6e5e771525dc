# The route of every tracked row, but for its name and service. A row's `route` is merged over it.
method: push
upstream: orders
request:
  items: args.0.*
  key: item.id
reply:
  rows:
    - {from: reply.done.*, key: row, verdict: SUCCESS}
    - {from: reply.failed.*, key: $key, reason: row, verdict: ERROR}
  unmentioned: BLOCKED
resend:
  mode: subset
