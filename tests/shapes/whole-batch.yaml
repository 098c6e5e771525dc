# Replies that speak only of the whole batch. See cases.rs for the fields.
- name: batchSaveLog, void
  request: {items: args.0.*}
  reply: {read_if: always, unmentioned: SUCCESS}
  args: [[{$class: log.Entry, text: login}, {$class: log.Entry, text: logout}]]
  returns: null
  usually: null
  verdicts: [SUCCESS, SUCCESS]

- name: insertOrUpdateBatch, a row count
  request: {items: args.0.*}
  reply:
    read_if: {reply.code: 200, reply.data: $sent}
    else: BLOCKED
    unmentioned: SUCCESS
  args: [[{$class: db.Row, id: 1}, {$class: db.Row, id: 2}, {$class: db.Row, id: 3}]]
  returns: {$class: db.Result, code: 200, data: 2}
  usually: {$class: db.Result, code: 200, data: 3}
  verdicts: [BLOCKED, BLOCKED, BLOCKED]

- name: batchSend, one code that is a string
  request: {items: args.0.messageParamList.*}
  reply:
    read_if: {reply.code: "0"}
    else: [{if: {reply.code: {matches: ^A}}, then: REJECTED}, BLOCKED]
    unmentioned: SUCCESS
  args: [{$class: austin.Request, templateId: 4, messageParamList: [{receiver: r-1}, {receiver: r-2}]}]
  returns: {$class: austin.SendResponse, code: A0002, msg: no such template}
  usually: {$class: austin.SendResponse, code: "0", msg: accepted}
  verdicts: [REJECTED, REJECTED]

- name: RemoteSender send, a Boolean or an exception
  request: {items: args.0.*}
  reply: {read_if: {reply: true}, else: BLOCKED, unmentioned: SUCCESS}
  on_throw:
    unmentioned: [{if: {thrown.$class: java.io.IOException}, then: BLOCKED}, ERROR]
  args: [[first, second]]
  throws: {$class: java.io.IOException, detailMessage: broken pipe}
  usually: true
  verdicts: [BLOCKED, BLOCKED]

- name: batchDeleteByIds, a Boolean
  request: {items: args.0.*, key: item}
  reply: {read_if: {reply: true}, else: BLOCKED, unmentioned: SUCCESS}
  args: [[11, 12]]
  returns: true
  usually: true
  verdicts: [SUCCESS, SUCCESS]

- name: OTLP export, spans three levels down and a count of the rejected
  request: {items: args.0.resourceSpans.*.scopeSpans.*.spans.*, key: item.spanId}
  reply:
    read_if: {reply.partialSuccess.rejectedSpans: 0}
    else: REJECTED
    unmentioned: SUCCESS
  args:
    - resourceSpans:
        - {service: web, scopeSpans: [{spans: [{spanId: a1}]}, {spans: [{spanId: a2}]}]}
        - {service: db, scopeSpans: [{spans: [{spanId: b1}]}]}
  returns: {partialSuccess: {rejectedSpans: 1, errorMessage: too old}}
  usually: {partialSuccess: {rejectedSpans: 0, errorMessage: ""}}
  verdicts: [REJECTED, REJECTED, REJECTED]
  keep: [1]
  resend: [{resourceSpans: [{service: web, scopeSpans: [{spans: [{spanId: a2}]}]}]}]

- name: SendBatchSms, three JSON arrays side by side in strings
  request:
    items: args.0.phoneNumberJson.json().*
    parallel: [args.0.signNameJson.json().*, args.0.templateParamJson.json().*]
  reply: {read_if: {reply.code: OK}, else: ERROR, unmentioned: SUCCESS}
  args:
    - $class: sms.Request
      phoneNumberJson: '["15900000001", "15900000002", "15900000003"]'
      signNameJson: '["商店", "仓库", "物流"]'
      templateParamJson: '[{"due": 1.10}, {"due": 2.20}, {"due": 12345678901234567890.30}]'
  returns: {$class: sms.Response, code: isv.BUSINESS_LIMIT_CONTROL}
  usually: {$class: sms.Response, code: OK}
  verdicts: [ERROR, ERROR, ERROR]
  keep: [0, 2]
  resend:
    - $class: sms.Request
      phoneNumberJson: '["15900000001","15900000003"]'
      signNameJson: '["商店","物流"]'
      templateParamJson: '[{"due":1.10},{"due":12345678901234567890.30}]'

- name: WeChat Pay batch transfer, totals that must agree with the list
  request:
    items: args.0.details.*
    key: item.detailNo
    rewrite:
      args.0.totalNum: count
      args.0.totalAmount: {sum: item.amount}
      args.0.batchNo: {new_id: {alphabet: alnum, max_length: 32}}
  reply: {read_if: {reply.batchId: {present: true}}, else: BLOCKED, unmentioned: SUCCESS}
  args:
    - $class: pay.Transfer
      batchNo: b20260101
      totalNum: 3
      totalAmount: {$class: java.math.BigDecimal, value: "5.30"}
      details:
        - {$class: pay.Detail, detailNo: d1, amount: {$class: java.math.BigDecimal, value: "0.10"}}
        - {$class: pay.Detail, detailNo: d2, amount: {$class: java.math.BigDecimal, value: "5"}}
        - {$class: pay.Detail, detailNo: d3, amount: {$class: java.math.BigDecimal, value: "0.20"}}
  returns: {$class: pay.Accepted, batchId: null}
  usually: {$class: pay.Accepted, batchId: "1030000071"}
  verdicts: [BLOCKED, BLOCKED, BLOCKED]
  keep: [0, 2]
  resend:
    - $class: pay.Transfer
      batchNo: b20260101
      totalNum: 2
      totalAmount: {$class: java.math.BigDecimal, value: "0.30"}
      details:
        - {$class: pay.Detail, detailNo: d1, amount: {$class: java.math.BigDecimal, value: "0.10"}}
        - {$class: pay.Detail, detailNo: d3, amount: {$class: java.math.BigDecimal, value: "0.20"}}
