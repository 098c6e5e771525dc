# yaml-language-server: $schema=backorder.schema.json
# The reply has a row with a status for each item, inside an envelope. The request carries totals
# and a batch number, which a smaller resend must correct.
#
#   Result<Outcome> transfer(Batch batch)
#   Batch { String batchNo; int totalNum; BigDecimal totalAmount; List<Detail> details; }
#   Outcome { int succeeded; int failed; List<Row> rows; }

listen: 127.0.0.1:20880            # point the consumer here
admin:
  listen: 127.0.0.1:9880
store:
  path: data                       # relative to this file
upstreams:
  payments:
    addresses: [127.0.0.1:20881]   # the provider

routes:
  - name: transfers
    service: com.acme.PaymentService
    method: transfer
    upstream: payments
    request:
      items: args.0.details.*
      key: item.detailNo
      rewrite:
        args.0.totalNum: count
        args.0.totalAmount: {sum: item.amount}
        # Safe only because the provider also deduplicates by detailNo.
        args.0.batchNo: {new_id: {alphabet: alnum, max_length: 32}}
    reply:
      read_if: {reply.code: 200}
      else: [{if: {reply.code: {min: 400, max: 499}}, then: ERROR}, BLOCKED]
      reason: reply.message
      rows:
        - from: reply.data.rows.*
          key: row.detailNo
          reason: row.message
          verdict:                 # for an enum under fastjson2, add each ordinal: [PAID, 0]
            - {if: {row.status: [PAID, ALREADY_PAID]}, then: SUCCESS}
            - {if: {row.status: ACCOUNT_BUSY}, then: BLOCKED}
            - {if: {row.status: NO_SUCH_ACCOUNT}, then: REJECTED}
            - ERROR
      unmentioned: BLOCKED
      counts: {success: reply.data.succeeded, not_success: reply.data.failed}
    resend:
      mode: subset                 # only if the provider tolerates receiving a detail twice
