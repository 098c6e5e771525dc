# For each case that leaves items open, by the start of its name: the provider's reply to their resend,
# and the two replies merged. A value of a class that ends in Exception is thrown.
batchLockStock:
  again: {$class: mall.Result, code: 200, data: [&lock {$class: mall.Lock, lockId: 9003, orderSn: SN-71, skuId: 501}]}
  merged:
    $class: mall.Result
    code: 200
    data:
      - *lock
      - {$class: mall.Lock, lockId: 9002, orderSn: SN-71, skuId: 502}
      - {$class: mall.Lock, lockId: 9001, orderSn: SN-72, skuId: 501}
batchUpdateStock:
  again: {$class: mall.Result, code: 200, data: [&stock {$class: mall.Stock, skuId: "9007199254740992", stock: 6}]}
  merged: {$class: mall.Result, code: 200, data: [*stock, {$class: mall.Stock, skuId: "9007199254740993", stock: 41}]}
batchReceiveForDistribution:
  again: {$class: coupon.BatchResult, successUserIds: [107, 103], failMap: {"105": 格式错误, "106": 超时}}
  merged:
    $class: coupon.BatchResult
    successUserIds: [101, 103, 107]
    failMap: {"102": 用户已领取, "105": 格式错误, "106": 超时}
sendUploadGradeMsg: {again: []}
produce: {again: []}
HBase batch:
  again:
    $class: hbase.RetriesExhaustedWithDetailsException
    detailMessage: Failed 1 action
    actions: [{$class: hbase.Put, row: r-1, cell: north}]
    exceptions: [{$class: hbase.DoNotRetryIOException, detailMessage: still no such family}]
SQS SendMessageBatch:
  again:
    $class: sqs.Result
    successful: [&m3 {$class: sqs.Sent, id: m3, messageId: 77aa}]
    failed: &m1 [{$class: sqs.Failure, id: m1, code: InvalidContents, senderFault: true}]
  merged: {$class: sqs.Result, successful: [{$class: sqs.Sent, id: m2, messageId: 5f1c}, *m3], failed: *m1}
DynamoDB BatchWriteItem: {again: {$class: dynamo.Result, unprocessedItems: {}}}
Lambda batchItemFailures: {again: {}}
WeCom message send: {again: {$class: wecom.Result, errcode: 0, invaliduser: userc}}
DingTalk robot batch send: {again: {processQueryKey: q-78, filteredStaffIdList: [u-3]}}
Qimen items synchronize: {again: {$class: qimen.Response, flag: success, code: 0, items: []}}
Service Control report: {again: {serviceConfigId: r7, reportErrors: [{operationId: op-3, status: {code: 3}}]}}

batchRejudge:
  again:
    $class: judge.RpcResult
    success: true
    data:
      $class: judge.BatchResult
      successful: 1
      failed: 1
      results:
        - &s2 {$class: judge.Row, submissionId: s-2, success: true, errorCode: null, error: null}
        - &s3 {$class: judge.Row, submissionId: s-3, success: false, errorCode: 40400, error: not found}
  merged:
    $class: judge.RpcResult
    success: true
    data:
      $class: judge.BatchResult
      successful: 2
      failed: 1
      results: [{$class: judge.Row, submissionId: s-1, success: true, errorCode: null, error: null}, *s2, *s3]
batchCheckStock:
  again: {$class: mall.Result, code: 200, data: {"502": true}}
  merged: {$class: mall.Result, code: 200, data: {"501": true, "502": true, "503": false}}
batchSendEmail:
  again: {b@example.com: true, a@example.com: false}
  merged: {a@example.com: false, b@example.com: true, c@example.com: true}
batchSendAlarms: {again: {"31": true}, merged: {"31": true, "32": true}}
Ozon product stocks:
  again: {result: [&offer {offer_id: PH-1, warehouse_id: 22142605386000, updated: true, errors: []}]}
  merged: {result: [*offer, {offer_id: PH-1, warehouse_id: 22142605386001, updated: true, errors: []}]}

ILogSender send: {again: [1], merged: [2]}
Eureka submitBatchUpdates:
  again: {responseList: [{statusCode: 200}, {statusCode: 404}]}
  merged: {responseList: [{statusCode: 204}, {statusCode: 200}, {statusCode: 404}]}
Kinesis PutRecords:
  again:
    $class: kinesis.Result
    failedRecordCount: 0
    records: [&entry {$class: kinesis.Entry, sequenceNumber: "4955", errorCode: null}]
  merged:
    $class: kinesis.Result
    failedRecordCount: 0
    records: [*entry, {$class: kinesis.Entry, sequenceNumber: "4954", errorCode: null}]
Firehose PutRecordBatch:
  again: {FailedPutCount: 0, RequestResponses: [{RecordId: r-2}]}
  merged: {FailedPutCount: 0, RequestResponses: [{RecordId: r-1}, {RecordId: r-2}]}
Elasticsearch bulk:
  again: {errors: false, items: [{delete: {status: 200}}, {update: {status: 200}}]}
  merged: {errors: false, items: [{index: {status: 201}}, {delete: {status: 200}}, {update: {status: 200}}]}
FCM multicast:
  again: {successCount: 1, failureCount: 1, responses: [&gone {success: false, error: {code: UNREGISTERED}}, {success: true}]}
  merged: {successCount: 2, failureCount: 1, responses: [*gone, {success: true}, {success: true}]}
FCM subscribeToTopic:
  again: {$class: fcm.Response, successCount: 1, errors: []}
  merged: {$class: fcm.Response, successCount: 3, errors: []}
AIP-233 batch create:
  again: {done: true, metadata: {failedRequests: {"1": {code: 3}}}}
  merged: {done: true, metadata: {failedRequests: {"2": {code: 3}}}}
BigQuery insertAll: {again: {insertErrors: [{index: 1, errors: [{reason: invalid}]}]}}
Firestore BatchWrite:
  again: {status: [&ok {$class: rpc.Status, code: 0}]}
  merged: {status: [*ok, *ok]}
MNS batch send: {again: null}
Tablestore BatchWriteRow:
  again: {tableToRowStatus: {users: [&row {index: 0, isSucceed: true}]}}
  merged: {tableToRowStatus: {carts: &both [*row, {index: 1, isSucceed: true}], users: *both}}

insertOrUpdateBatch: {again: {$class: db.Result, code: 200, data: 3}}
batchSend: {again: {$class: austin.SendResponse, code: "0", msg: sent}}
RemoteSender send: {again: true}
OTLP export: {again: {partialSuccess: {rejectedSpans: 0}}}
SendBatchSms: {again: {$class: sms.Response, code: OK}}
WeChat Pay batch transfer: {again: {$class: pay.Accepted, batchId: "1030"}}
