# Replies that list the items which succeeded, or those which failed. See cases.rs for the fields.
- name: batchLockStock, locks taken, by order and sku
  request: {items: args.0.*, key: [item.orderSn, item.skuId]}
  reply:
    read_if: {reply.code: 200}
    else: BLOCKED
    rows: [{from: reply.data.*, key: [row.orderSn, row.skuId], verdict: SUCCESS}]
    unmentioned: BLOCKED
  args:
    - - {$class: mall.LockRequest, orderSn: SN-71, skuId: 501, quantity: 2}
      - {$class: mall.LockRequest, orderSn: SN-71, skuId: 502, quantity: 1}
      - {$class: mall.LockRequest, orderSn: SN-72, skuId: 501, quantity: 4}
  returns:
    $class: mall.Result
    code: 200
    data:
      - {$class: mall.Lock, lockId: 9001, orderSn: SN-72, skuId: 501}
      - {$class: mall.Lock, lockId: 9002, orderSn: SN-71, skuId: 502}
  usually: {$class: mall.Result, code: 200, data: [{$class: mall.Lock, lockId: 9003, orderSn: SN-71, skuId: 501}, {$class: mall.Lock, lockId: 9004, orderSn: SN-71, skuId: 502}, {$class: mall.Lock, lockId: 9005, orderSn: SN-72, skuId: 501}]}
  verdicts: [BLOCKED, SUCCESS, SUCCESS]
  resend: [[{$class: mall.LockRequest, orderSn: SN-71, skuId: 501, quantity: 2}]]

- name: batchUpdateStock, updated objects of another class
  request: {items: args.0.stockUpdates.*, key: item.skuId}
  reply:
    read_if: {reply.code: 200}
    else: BLOCKED
    rows: [{from: reply.data.*, key: row.skuId, verdict: SUCCESS}]
    unmentioned: BLOCKED
  args:
    - $class: mall.BatchUpdate
      operator: nightly
      stockUpdates:
        - {$class: mall.Update, skuId: 9007199254740992, change: 5}
        - {$class: mall.Update, skuId: 9007199254740993, change: -1}
  returns: {$class: mall.Result, code: 200, data: [{$class: mall.Stock, skuId: "9007199254740993", stock: 41}]}
  usually: {$class: mall.Result, code: 200, data: [{$class: mall.Stock, skuId: "9007199254740992", stock: 12}, {$class: mall.Stock, skuId: "9007199254740993", stock: 40}]}
  verdicts: [BLOCKED, SUCCESS]
  resend:
    - $class: mall.BatchUpdate
      operator: nightly
      stockUpdates: [{$class: mall.Update, skuId: 9007199254740992, change: 5}]

- name: batchReceiveForDistribution, a success list and a failure map
  request: {items: args.1.*, key: item, scope: [args.0]}
  reply:
    rows:
      - {from: reply.successUserIds.*, key: row, verdict: SUCCESS}
      - from: reply.failMap.*
        key: $key
        reason: row
        verdict:
          - {if: {row: {matches: "重复|已领取"}}, then: SUCCESS}
          - {if: {row: {matches: "连接重置"}}, then: RESEND_NOW}
          - {if: {row: {matches: "超时|锁"}}, then: BLOCKED}
          - {if: {row: {matches: "格式"}}, then: REJECTED}
          - ERROR
    unmentioned: BLOCKED
  args: [880, [101, 102, 103, 104, 105, 106, 107]]
  returns:
    $class: coupon.BatchResult
    successUserIds: [101]
    failMap: {"102": 用户已领取, "103": 连接重置, "104": 获取锁失败, "105": 格式错误, "106": 库存不足}
  usually: {$class: coupon.BatchResult, successUserIds: [101, 102, 103, 104, 105, 106, 107], failMap: {}}
  verdicts: [SUCCESS, SUCCESS, RESEND_NOW, BLOCKED, REJECTED, ERROR, BLOCKED]
  resend: [880, [103, 104, 105, 106, 107]]

- name: sendUploadGradeMsg, a bare list of the failed objects
  request: {items: args.0.*, key: item}
  reply:
    read_if: always
    rows: [{from: reply.*, key: row, verdict: BLOCKED}]
    unmentioned: SUCCESS
  args:
    - - {$class: school.Grade, student: s-11, course: maths, mark: 91}
      - {$class: school.Grade, student: s-11, course: physics, mark: 78}
      - {$class: school.Grade, student: s-12, course: maths, mark: 91}
  returns: [{$class: school.Grade, student: s-11, course: physics, mark: 78}]
  usually: []
  verdicts: [SUCCESS, BLOCKED, SUCCESS]
  resend: [[{$class: school.Grade, student: s-11, course: physics, mark: 78}]]

- name: produce, a bare list of the unsent strings
  request: {items: args.1.*, key: item, scope: args.0}
  reply:
    read_if: always
    rows: [{from: reply.*, key: row, verdict: BLOCKED}]
    unmentioned: SUCCESS
  args: [invoices, [first, second 😀, third]]
  returns: [second 😀]
  usually: []
  verdicts: [SUCCESS, BLOCKED, SUCCESS]
  resend: [invoices, [second 😀]]

- name: HBase batch, an exception with failed rows and their causes side by side
  request: {items: args.0.*, key: item}
  reply: {read_if: always, unmentioned: SUCCESS}
  on_throw:
    read_if: {thrown.$class: hbase.RetriesExhaustedWithDetailsException}
    rows:
      - from: thrown.actions.*
        key: row
        reason: thrown.exceptions.$position.detailMessage
        verdict:
          - {if: {thrown.exceptions.$position.$class: hbase.DoNotRetryIOException}, then: ERROR}
          - BLOCKED
    unmentioned: SUCCESS
  args:
    - - {$class: hbase.Put, row: r-1, cell: north}
      - {$class: hbase.Put, row: r-2, cell: south}
      - {$class: hbase.Put, row: r-3, cell: west}
  throws:
    $class: hbase.RetriesExhaustedWithDetailsException
    detailMessage: Failed 2 actions
    actions: [{$class: hbase.Put, row: r-3, cell: west}, {$class: hbase.Put, row: r-1, cell: north}]
    exceptions:
      - {$class: hbase.RegionTooBusyException, detailMessage: busy}
      - {$class: hbase.DoNotRetryIOException, detailMessage: no such family}
  usually: null
  verdicts: [ERROR, SUCCESS, BLOCKED]
  resend: [[{$class: hbase.Put, row: r-1, cell: north}, {$class: hbase.Put, row: r-3, cell: west}]]

- name: SQS SendMessageBatch, with ids that mean nothing outside the batch
  request: {items: args.0.entries.*, key: item.id, scope: item.body}
  reply:
    rows:
      - {from: reply.successful.*, key: row.id, verdict: SUCCESS}
      - from: reply.failed.*
        key: row.id
        reason: row.code
        verdict: [{if: {row.senderFault: true}, then: REJECTED}, BLOCKED]
    unmentioned: BLOCKED
  args:
    - $class: sqs.Request
      queue: jobs
      entries:
        - {$class: sqs.Entry, id: m1, body: pack}
        - {$class: sqs.Entry, id: m2, body: ship}
        - {$class: sqs.Entry, id: m3, body: bill}
  returns:
    $class: sqs.Result
    successful: [{$class: sqs.Sent, id: m2, messageId: 5f1c}]
    failed:
      - {$class: sqs.Failure, id: m1, code: InvalidContents, senderFault: true}
      - {$class: sqs.Failure, id: m3, code: InternalError, senderFault: false}
  usually: {$class: sqs.Result, successful: [{$class: sqs.Sent, id: m1, messageId: 6a01}, {$class: sqs.Sent, id: m2, messageId: 6a02}, {$class: sqs.Sent, id: m3, messageId: 6a03}], failed: []}
  verdicts: [REJECTED, SUCCESS, BLOCKED]
  resend:
    - $class: sqs.Request
      queue: jobs
      entries: [{$class: sqs.Entry, id: m1, body: pack}, {$class: sqs.Entry, id: m3, body: bill}]

- name: DynamoDB BatchWriteItem, unprocessed writes by table
  request: {items: args.0.requestItems.*.*, key: [$group, item]}
  reply:
    read_if: always
    rows: [{from: reply.unprocessedItems.*.*, key: [$group, row], verdict: BLOCKED}]
    unmentioned: SUCCESS
  args:
    - $class: dynamo.Request
      requestItems:
        carts: [{$class: dynamo.Write, put: {pk: u-1}}]
        users: [{$class: dynamo.Write, put: {pk: u-1}}, {$class: dynamo.Write, put: {pk: u-2}}]
  returns: {$class: dynamo.Result, unprocessedItems: {users: [{$class: dynamo.Write, put: {pk: u-1}}]}}
  usually: {$class: dynamo.Result, unprocessedItems: {}}
  verdicts: [SUCCESS, BLOCKED, SUCCESS]
  resend: [{$class: dynamo.Request, requestItems: {users: [{$class: dynamo.Write, put: {pk: u-1}}]}}]

- name: Lambda batchItemFailures, failed ids only
  request: {items: args.0.records.*, key: item.messageId}
  reply:
    read_if: always
    rows: [{from: reply.batchItemFailures.*, key: row.itemIdentifier, verdict: BLOCKED, optional: true}]
    unmentioned: SUCCESS
  args: [{records: [{messageId: 0a1, body: pack}, {messageId: 0b2, body: ship}]}]
  returns: {batchItemFailures: [{itemIdentifier: 0a1}]}
  usually: {batchItemFailures: []}
  verdicts: [BLOCKED, SUCCESS]
  resend: [{records: [{messageId: 0a1, body: pack}]}]

- name: WeCom message send, ids between bars that come back in lower case
  request: {items: args.0.toUser.split().*, separator: "|", key: item, ignore_case: true}
  reply:
    read_if: {reply.errcode: 0}
    else: BLOCKED
    rows: [{from: reply.invaliduser.split().*, key: row, verdict: ERROR, optional: true}]
    unmentioned: SUCCESS
  args: [{$class: wecom.Message, toUser: "UserA|UserB|UserC", text: hello}]
  returns: {$class: wecom.Result, errcode: 0, invaliduser: "userc|usera"}
  usually: {$class: wecom.Result, errcode: 0, invaliduser: ""}
  verdicts: [ERROR, SUCCESS, ERROR]
  resend: [{$class: wecom.Message, toUser: "UserA|UserC", text: hello}]

- name: DingTalk robot batch send, one list for each kind of failure
  request: {items: args.0.userIds.*, key: item}
  reply:
    read_if: {reply.processQueryKey: {present: true}}
    else: BLOCKED
    rows:
      - {from: reply.invalidStaffIdList.*, key: row, verdict: ERROR, optional: true}
      - {from: reply.filteredStaffIdList.*, key: row, verdict: ERROR, optional: true}
      - {from: reply.flowControlledStaffIdList.*, key: row, verdict: BLOCKED, optional: true}
    unmentioned: SUCCESS
  args: [{$class: ding.Request, robotCode: bot, userIds: [u-1, u-2, u-3]}]
  returns: {processQueryKey: q-77, invalidStaffIdList: [u-3], flowControlledStaffIdList: [u-1]}
  usually: {processQueryKey: q-78}
  verdicts: [BLOCKED, SUCCESS, ERROR]
  resend: [{$class: ding.Request, robotCode: bot, userIds: [u-1, u-3]}]

- name: Qimen items synchronize, failures under a neutral name
  request: {items: args.0.items.*, key: item.itemCode}
  reply:
    read_if: {reply.flag: [success, failure], reply.code: [0, PARTIAL]}
    else: BLOCKED
    rows: [{from: reply.items.*, key: row.itemCode, reason: row.message, verdict: ERROR}]
    unmentioned: SUCCESS
  args:
    - $class: qimen.Request
      items: [{$class: qimen.Item, itemCode: I-1, name: kettle}, {$class: qimen.Item, itemCode: I-2, name: mug}]
  returns:
    $class: qimen.Response
    flag: failure
    code: PARTIAL
    items: [{$class: qimen.Failed, itemCode: I-2, message: no bar code}]
  usually: {$class: qimen.Response, flag: success, code: "0", items: []}
  verdicts: [SUCCESS, ERROR]
  resend: [{$class: qimen.Request, items: [{$class: qimen.Item, itemCode: I-2, name: mug}]}]

- name: Service Control report, an error for each failed operation
  request: {items: args.0.operations.*, key: item.operationId}
  reply:
    read_if: {reply.serviceConfigId: {present: true}}
    else: BLOCKED
    rows:
      - from: reply.reportErrors.*
        key: row.operationId
        verdict: [{if: {row.status.code: [4, 14]}, then: BLOCKED}, ERROR]
    unmentioned: SUCCESS
  args: [{operations: [{operationId: op-1}, {operationId: op-2}, {operationId: op-3}]}]
  returns:
    serviceConfigId: r7
    reportErrors: [{operationId: op-2, status: {code: 14}}, {operationId: op-3, status: {code: 3}}]
  usually: {serviceConfigId: r7, reportErrors: []}
  verdicts: [SUCCESS, BLOCKED, ERROR]
  resend: [{operations: [{operationId: op-2}, {operationId: op-3}]}]
