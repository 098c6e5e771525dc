# Replies that name items by their order or by an index. See cases.rs for the fields.
- name: batchFavorites, a Boolean for each id
  request: {items: args.0.*}
  reply:
    read_if: {reply.code: 200}
    else: BLOCKED
    rows: [{from: reply.data.*, index: $position, verdict: SUCCESS}]
    unmentioned: BLOCKED
  args: [[41, 42], 7]
  returns: {$class: shop.Result, code: 200, data: [true, false]}
  usually: {$class: shop.Result, code: 200, data: [true, true]}
  verdicts: [SUCCESS, SUCCESS]

- name: ILogSender send, a bare array of failed indexes
  request: {items: args.0.*}
  reply:
    read_if: always
    rows: [{from: reply.*, index: row, verdict: BLOCKED}]
    unmentioned: SUCCESS
  args: [[{$class: log.Line, text: boot}, {$class: log.Line, text: ready}, {$class: log.Line, text: halt}]]
  returns: [2, 0]
  usually: []
  verdicts: [BLOCKED, SUCCESS, BLOCKED]
  resend: [[{$class: log.Line, text: boot}, {$class: log.Line, text: halt}]]

- name: Eureka submitBatchUpdates, status codes in order
  request: {items: args.0.replicationList.*}
  reply:
    rows:
      - from: reply.responseList.*
        index: $position
        verdict:
          - {if: {row.statusCode: {min: 200, max: 299}}, then: SUCCESS}
          - {if: {row.statusCode: 503}, then: BLOCKED}
          - ERROR
    unmentioned: BLOCKED
  args: [{replicationList: [{id: i-1}, {id: i-2}, {id: i-3}]}]
  returns: {responseList: [{statusCode: 204}, {statusCode: 503}, {statusCode: 404}]}
  usually: {responseList: [{statusCode: 200}, {statusCode: 200}, {statusCode: 204}]}
  verdicts: [SUCCESS, BLOCKED, ERROR]
  resend: [{replicationList: [{id: i-2}, {id: i-3}]}]

- name: Kinesis PutRecords, a sequence number or an error code
  request: {items: args.0.records.*}
  reply:
    rows:
      - from: reply.records.*
        index: $position
        verdict: [{if: {row.sequenceNumber: {present: true}}, then: SUCCESS}, BLOCKED]
    unmentioned: BLOCKED
    counts: {not_success: reply.failedRecordCount}
  args: [{$class: kinesis.Request, stream: clicks, records: [{data: home}, {data: cart}]}]
  returns:
    $class: kinesis.Result
    failedRecordCount: 1
    records:
      - {$class: kinesis.Entry, sequenceNumber: null, errorCode: InternalFailure}
      - {$class: kinesis.Entry, sequenceNumber: "4954", errorCode: null}
  usually: {$class: kinesis.Result, failedRecordCount: 0, records: [{$class: kinesis.Entry, sequenceNumber: "4955", errorCode: null}, {$class: kinesis.Entry, sequenceNumber: "4956", errorCode: null}]}
  verdicts: [BLOCKED, SUCCESS]
  resend: [{$class: kinesis.Request, stream: clicks, records: [{data: home}]}]

- name: Firehose PutRecordBatch, rows that leave out what is null
  request: {items: args.0.Records.*}
  reply:
    rows:
      - from: reply.RequestResponses.*
        index: $position
        reason: row.ErrorCode
        verdict: [{if: {row.RecordId: {present: true}}, then: SUCCESS}, BLOCKED]
    unmentioned: BLOCKED
  args: [{Records: [{Data: home}, {Data: cart}]}]
  returns: {FailedPutCount: 1, RequestResponses: [{RecordId: r-1}, {ErrorCode: ServiceUnavailable}]}
  usually: {FailedPutCount: 0, RequestResponses: [{RecordId: r-2}, {RecordId: r-3}]}
  verdicts: [SUCCESS, BLOCKED]
  resend: [{Records: [{Data: cart}]}]

- name: Elasticsearch bulk, each row wrapped in the name of its operation
  request: {items: args.0.operations.*}
  reply:
    rows:
      - from: reply.items.*.*
        index: $position
        verdict:
          - {if: {row.status: {min: 200, max: 299}}, then: SUCCESS}
          - {if: {row.status: 429}, then: BLOCKED}
          - ERROR
    unmentioned: BLOCKED
  args: [{operations: [{index: {doc: kettle}}, {delete: {doc: mug}}, {update: {doc: pan}}]}]
  returns: {errors: true, items: [{index: {status: 201}}, {delete: {status: 429}}, {update: {status: 400}}]}
  usually: {errors: false, items: [{index: {status: 201}}, {delete: {status: 200}}, {update: {status: 200}}]}
  verdicts: [SUCCESS, BLOCKED, ERROR]
  resend: [{operations: [{delete: {doc: mug}}, {update: {doc: pan}}]}]

- name: FCM multicast, flags in order and two counts
  request: {items: args.0.tokens.*, key: item}
  reply:
    rows:
      - from: reply.responses.*
        index: $position
        verdict:
          - {if: {row.success: true}, then: SUCCESS}
          - {if: {row.error.code: UNREGISTERED}, then: REJECTED}
          - BLOCKED
    unmentioned: BLOCKED
    counts: {success: reply.successCount, not_success: reply.failureCount}
  args: [{tokens: [t-1, t-2, t-3], title: Sale}]
  returns:
    successCount: 1
    failureCount: 2
    responses:
      - {success: false, error: {code: UNREGISTERED}}
      - {success: true}
      - {success: false, error: {code: UNAVAILABLE}}
  usually: {successCount: 3, failureCount: 0, responses: [{success: true}, {success: true}, {success: true}]}
  verdicts: [REJECTED, SUCCESS, BLOCKED]
  resend: [{tokens: [t-1, t-3], title: Sale}]

- name: FCM subscribeToTopic, errors with an index
  request: {items: args.0.*, key: item, scope: args.1}
  reply:
    read_if: always
    rows: [{from: reply.errors.*, index: row.index, reason: row.reason, verdict: ERROR}]
    unmentioned: SUCCESS
    counts: {success: reply.successCount}
  args: [[t-1, t-2, t-3], news]
  returns: {$class: fcm.Response, successCount: 2, errors: [{$class: fcm.Error, index: 1, reason: invalid}]}
  usually: {$class: fcm.Response, successCount: 3, errors: []}
  verdicts: [SUCCESS, ERROR, SUCCESS]
  resend: [[t-2], news]

- name: AIP-233 batch create, index to status, in an operation that has finished
  request: {items: args.0.requests.*}
  reply:
    read_if: {reply.done: true, reply.error: {present: false}}
    else: BLOCKED
    rows:
      - from: reply.metadata.failedRequests.*
        index: $key
        verdict: [{if: {row.code: 14}, then: BLOCKED}, ERROR]
    unmentioned: SUCCESS
  args: [{requests: [{book: atlas}, {book: diary}, {book: novel}]}]
  returns: {done: true, metadata: {failedRequests: {"2": {code: 14}, "0": {code: 6}}}}
  usually: {done: true, metadata: {failedRequests: {}}}
  verdicts: [ERROR, SUCCESS, BLOCKED]
  resend: [{requests: [{book: atlas}, {book: novel}]}]

- name: BigQuery insertAll, where one bad row stops the others
  request: {items: args.0.rows.*, key: item.insertId}
  reply:
    read_if: always
    rows:
      - from: reply.insertErrors.*
        optional: true
        index: row.index
        index_base: 0
        verdict: [{if: {row.errors.0.reason: invalid}, then: ERROR}, BLOCKED]
    unmentioned: SUCCESS
  args: [{rows: [{insertId: r-1, json: {age: 30}}, {insertId: r-2, json: {age: old}}]}]
  returns: {insertErrors: [{index: 1, errors: [{reason: invalid}]}, {index: 0, errors: [{reason: stopped}]}]}
  usually: {}
  verdicts: [BLOCKED, ERROR]

- name: Firestore BatchWrite, a status for each write
  request: {items: args.0.writes.*}
  reply:
    rows:
      - from: reply.status.*
        index: $position
        verdict: [{if: {row.code: 0}, then: SUCCESS}, {if: {row.code: [10, 14]}, then: BLOCKED}, ERROR]
    unmentioned: BLOCKED
  args: [{writes: [{delete: docs/a}, {delete: docs/b}]}]
  returns: {status: [{$class: rpc.Status, code: 10}, {$class: rpc.Status, code: 0}]}
  usually: {status: [{$class: rpc.Status, code: 0}, {$class: rpc.Status, code: 0}]}
  verdicts: [BLOCKED, SUCCESS]
  resend: [{writes: [{delete: docs/a}]}]

- name: MNS batch send, results in order inside an exception
  request: {items: args.0.*}
  reply: {read_if: always, unmentioned: SUCCESS}
  on_throw:
    read_if: {thrown.$class: com.aliyun.mns.common.BatchSendException}
    else: BLOCKED
    rows:
      - from: thrown.messages.*
        index: $position
        verdict: [{if: {row.messageId: {present: true}}, then: SUCCESS}, BLOCKED]
    unmentioned: BLOCKED
  args: [[{$class: mns.Message, body: pack}, {$class: mns.Message, body: ship}]]
  throws:
    $class: com.aliyun.mns.common.BatchSendException
    detailMessage: Batch send failed
    messages: [{$class: mns.Sent, messageId: 5F29}, {$class: mns.Sent, messageId: null}]
  usually: null
  verdicts: [SUCCESS, BLOCKED]
  resend: [[{$class: mns.Message, body: ship}]]

- name: Tablestore BatchWriteRow, an index within each table
  request: {items: args.0.rowChanges.*.*}
  reply:
    rows:
      - from: reply.tableToRowStatus.*.*
        index: row.index
        verdict: [{if: {row.isSucceed: true}, then: SUCCESS}, BLOCKED]
    unmentioned: BLOCKED
  args: [{rowChanges: {carts: [{pk: c-1}, {pk: c-2}], users: [{pk: u-1}, {pk: u-2}]}}]
  returns:
    tableToRowStatus:
      users: [{index: 1, isSucceed: true}, {index: 0, isSucceed: false}]
      carts: [{index: 0, isSucceed: true}, {index: 1, isSucceed: true}]
  usually: {tableToRowStatus: {carts: [{index: 0, isSucceed: true}, {index: 1, isSucceed: true}], users: [{index: 0, isSucceed: true}, {index: 1, isSucceed: true}]}}
  verdicts: [SUCCESS, SUCCESS, BLOCKED, SUCCESS]
  resend: [{rowChanges: {users: [{pk: u-1}]}}]
