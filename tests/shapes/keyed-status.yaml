# Replies with a key and a status for each item. See cases.rs for the fields.
- name: batchRejudge, rows with a flag, counts and an idempotency key
  request:
    items: args.0.submissionIds.*
    key: item
    rewrite: {args.0.commandId: {new_id: {alphabet: hex, max_length: 12}}}
  reply:
    read_if: {reply.success: true}
    else: [{if: {reply.error.code: [40000, 40903]}, then: ERROR}, BLOCKED]
    rows:
      - from: reply.data.results.*
        key: row.submissionId
        reason: row.error
        verdict:
          - {if: {row.success: true}, then: SUCCESS}
          - {if: {row.errorCode: [40901, 50001]}, then: BLOCKED}
          - ERROR
    unmentioned: BLOCKED
    counts: {success: reply.data.successful, not_success: reply.data.failed}
  args: [{$class: judge.Command, commandId: c0ffee, submissionIds: [s-1, s-2, s-3, s-4]}]
  returns:
    $class: judge.RpcResult
    success: true
    error: null
    data:
      $class: judge.BatchResult
      successful: 1
      failed: 2
      results:
        - {$class: judge.Row, submissionId: s-1, success: true, errorCode: null, error: null}
        - {$class: judge.Row, submissionId: s-2, success: false, errorCode: 40901, error: being judged}
        - {$class: judge.Row, submissionId: s-3, success: false, errorCode: 40400, error: not found}
  usually: {$class: judge.RpcResult, success: true, error: null, data: {$class: judge.BatchResult, successful: 4, failed: 0, results: [{$class: judge.Row, submissionId: s-1, success: true, errorCode: null, error: null}, {$class: judge.Row, submissionId: s-2, success: true, errorCode: null, error: null}, {$class: judge.Row, submissionId: s-3, success: true, errorCode: null, error: null}, {$class: judge.Row, submissionId: s-4, success: true, errorCode: null, error: null}]}}
  verdicts: [SUCCESS, BLOCKED, ERROR, BLOCKED]
  resend: [{$class: judge.Command, commandId: c0ffee, submissionIds: [s-2, s-3, s-4]}]

- name: batchCheckStock, map entries as items, where false is an answer
  request: {items: args.0.*, key: $key}
  reply:
    read_if: {reply.code: 200}
    else: BLOCKED
    rows: [{from: reply.data.*, key: $key, verdict: SUCCESS}]
    unmentioned: BLOCKED
  args: [{"501": 2, "502": 1, "503": 9}]
  returns: {$class: mall.Result, code: 200, data: {"503": false, "501": true}}
  usually: {$class: mall.Result, code: 200, data: {"501": true, "502": true, "503": true}}
  verdicts: [SUCCESS, BLOCKED, SUCCESS]
  resend: [{"502": 1}]

- name: batchSendEmail, address to Boolean
  request: {items: args.0.*, key: item, scope: [args.1, args.2]}
  reply:
    rows: [{from: reply.*, key: $key, verdict: [{if: {row: true}, then: SUCCESS}, ERROR]}]
    unmentioned: BLOCKED
  args: [[a@example.com, b@example.com, c@example.com], Your order, It has shipped]
  returns: {c@example.com: true, a@example.com: false}
  usually: {a@example.com: true, b@example.com: true, c@example.com: true}
  verdicts: [ERROR, BLOCKED, SUCCESS]
  resend: [[a@example.com, b@example.com], Your order, It has shipped]

- name: batchSendAlarms, id to Boolean
  request: {items: args.0.*, key: item.alarmId}
  reply:
    rows: [{from: reply.*, key: $key, verdict: [{if: {row: true}, then: SUCCESS}, BLOCKED]}]
    unmentioned: BLOCKED
  args: [[{$class: ops.Alarm, alarmId: 31, text: disk}, {$class: ops.Alarm, alarmId: 32, text: fan}]]
  returns: {"31": false, "32": true}
  usually: {"31": true, "32": true}
  verdicts: [BLOCKED, SUCCESS]
  resend: [[{$class: ops.Alarm, alarmId: 31, text: disk}]]

- name: Ozon product stocks, rows by offer and warehouse
  request: {items: args.0.stocks.*, key: [item.offer_id, item.warehouse_id]}
  reply:
    rows:
      - from: reply.result.*
        key: [row.offer_id, row.warehouse_id]
        reason: row.errors.0.code
        verdict:
          - {if: {row.updated: true}, then: SUCCESS}
          - {if: {row.errors.0.code: TOO_MANY_REQUESTS}, then: BLOCKED}
          - ERROR
    unmentioned: BLOCKED
  args:
    - stocks:
        - {offer_id: PH-1, warehouse_id: 22142605386000, stock: 100}
        - {offer_id: PH-1, warehouse_id: 22142605386001, stock: 7}
  returns:
    result:
      - {offer_id: PH-1, warehouse_id: 22142605386001, updated: true, errors: []}
      - {offer_id: PH-1, warehouse_id: 22142605386000, updated: false, errors: [{code: TOO_MANY_REQUESTS}]}
  usually: {result: [{offer_id: PH-1, warehouse_id: 22142605386000, updated: true, errors: []}, {offer_id: PH-1, warehouse_id: 22142605386001, updated: true, errors: []}]}
  verdicts: [BLOCKED, SUCCESS]
  resend: [{stocks: [{offer_id: PH-1, warehouse_id: 22142605386000, stock: 100}]}]
