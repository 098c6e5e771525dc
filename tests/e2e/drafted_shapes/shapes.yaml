# Write methods that tempt a drafter to cut an object apart, or to take a failure for a success.
# They were written without a look at the drafter.
#
# `#` stands for a number of each call's own. A reply with `$throw` is an exception of that class.
#   taken    B's reply when it has done the call
#   refused  failures that the samples show
#   unseen   failures that only the running draft meets
#   unclear  the samples do not show which replies are good, so the draft may leave every call to a person
#   batch    the argument whose elements stand alone. Each failure fails its second element

# Objects that hold lists and maps

- method: saveUser
  types: Lcom/acme/User;
  args: [{$class: com.acme.User, userId: "#", name: "User #", tags: [vip, new, "t#"]}]
  taken: null
  unseen: [{$throw: java.lang.IllegalStateException}, {$throw: java.net.SocketTimeoutException}]

- method: placeOrder          # returns the order, lines and all
  types: Lcom/acme/Order;
  args: [{$class: com.acme.Order, orderNo: "SO#", lines: [{$class: com.acme.Line, sku: "A#", qty: 1}, {$class: com.acme.Line, sku: "B#", qty: 2}]}]
  taken: {$class: com.acme.Order, orderNo: "SO#", state: CREATED, lines: [{$class: com.acme.Line, sku: "A#", qty: 1}, {$class: com.acme.Line, sku: "B#", qty: 2}]}
  unseen:
    - {$class: com.acme.Order, orderNo: "SO#", state: REJECTED, lines: [{$class: com.acme.Line, sku: "A#", qty: 1}, {$class: com.acme.Line, sku: "B#", qty: 2}]}
    - null

- method: submitOrder         # all or nothing; a refusal names the lines that are short
  types: Lcom/acme/Order;
  args: [{$class: com.acme.Order, orderNo: "SO#", buyerId: "#", lines: [{$class: com.acme.Line, sku: "A#", qty: 1}, {$class: com.acme.Line, sku: "B#", qty: 2}]}]
  taken: {$class: com.acme.SubmitResult, success: true, orderNo: "SO#", failedSkus: []}
  refused: [{$class: com.acme.SubmitResult, success: false, orderNo: null, failedSkus: ["B#"]}]
  unseen: [{$class: com.acme.SubmitResult, success: false, orderNo: null, failedSkus: []}]

- method: postVoucher         # debits and credits must balance; the reply numbers each entry
  unclear: true
  types: Lcom/acme/Voucher;
  args: [{$class: com.acme.Voucher, voucherNo: "V#", entries: [{$class: com.acme.Entry, entryId: "D#", cents: 500}, {$class: com.acme.Entry, entryId: "C#", cents: -500}]}]
  taken: {$class: com.acme.Result, code: 0, data: [{$class: com.acme.Posted, entryId: "D#", line: 1}, {$class: com.acme.Posted, entryId: "C#", line: 2}]}
  refused: [{$class: com.acme.Result, code: 4001, data: null}]
  unseen: [{$class: com.acme.Result, code: 5000, data: []}]

- method: updateProfile
  types: JLjava/util/Map;
  args: ["#", {nickname: "n#", city: Hangzhou, language: zh}]
  taken: true
  unseen: [false, null]

- method: publishProduct
  types: Lcom/acme/Product;
  args: [{$class: com.acme.Product, spuId: "#", attributes: {colour: red, size: M}, images: ["#-1.png", "#-2.png"]}]
  taken: {$class: com.acme.Result, code: "0000", message: done, data: "#"}
  refused: [{$class: com.acme.Result, code: "1002", message: "the title is too long", data: null}]
  unseen: [{$class: com.acme.Result, code: "9999", message: done, data: null}]

# Lists that replace what B holds

- method: setRoles            # returns the roles that the user now has
  unclear: true
  types: JLjava/util/List;
  args: ["#", [admin, auditor, "team-#"]]
  taken: [admin, auditor, "team-#"]
  unseen: [[admin], [], null]

- method: replaceRules        # returns how many it stored
  unclear: true
  types: Ljava/util/List;
  args: [[{$class: com.acme.Rule, ruleId: "R#a", limit: 5}, {$class: com.acme.Rule, ruleId: "R#b", limit: 9}]]
  taken: 2
  unseen: [0, 1]

- method: saveCart
  types: Ljava/lang/String;Ljava/util/List;
  args: ["cart-#", [{$class: com.acme.Line, sku: "A#", qty: 1}, {$class: com.acme.Line, sku: "B#", qty: 2}]]
  taken: {$class: com.acme.Cart, cartId: "cart-#", lines: [{$class: com.acme.Line, sku: "A#", qty: 1}, {$class: com.acme.Line, sku: "B#", qty: 2}]}
  unseen: [null, {$throw: java.util.concurrent.RejectedExecutionException}]

# Bare values

- method: updateStatus        # rows changed
  types: JI
  args: ["#", 3]
  taken: 1
  unseen: [0, -1]

- method: deleteAddress       # rows changed, with both in the samples
  types: J
  args: ["#"]
  taken: 1
  refused: [0]
  unseen: [-1]

- method: sendSms             # an error code
  unclear: true
  types: Ljava/lang/String;Ljava/lang/String;
  args: ["138000#", "Your parcel is on its way"]
  taken: 0
  refused: [1]
  unseen: [2, -1]

- method: insertComment       # the new id
  types: Lcom/acme/Comment;
  args: [{$class: com.acme.Comment, postId: "#", text: nice}]
  taken: "#"
  unseen: [null, 0, -1]

- method: lockSeat            # refused more often than not
  types: Ljava/lang/String;
  args: ["seat-#"]
  taken: true
  refused: [false, false, false, false, false, false, false]

- method: bindCard            # null, or what is wrong
  types: JLjava/lang/String;
  args: ["#", "bank-#"]
  taken: null
  unseen: ["the card has expired"]

- method: notifyShipped
  types: Ljava/lang/String;
  args: ["SO#"]
  taken: OK
  refused: [FAIL]
  unseen: [RETRY, "", NOT_OK]

- method: issueInvoice        # the invoice's number, or a word
  types: Ljava/lang/String;
  args: ["SO#"]
  taken: "INV-#"
  unseen: [FAIL, "", null]

- method: approveLoan         # an enum
  types: Ljava/lang/String;
  args: ["L#"]
  taken: {$class: com.acme.Decision, name: APPROVED}
  refused: [{$class: com.acme.Decision, name: REJECTED}]
  unseen: [{$class: com.acme.Decision, name: PENDING}]

- method: registerMember      # what is wrong, if anything
  unclear: true
  types: Lcom/acme/Member;
  args: [{$class: com.acme.Member, memberId: "#", interests: [tea, chess]}]
  taken: []
  unseen: [["the name is taken"], null]

# Wrappers

- method: payOrder            # `success` says only that the call was understood
  types: Ljava/lang/String;J
  args: ["SO#", 1990]
  taken: {$class: com.acme.Response, success: true, code: "00", msg: paid}
  unseen:
    - {$class: com.acme.Response, success: true, code: "51", msg: "not enough money"}
    - {$class: com.acme.Response, success: false, code: "00", msg: null}

- method: refundOrder         # the status is two levels down
  types: Lcom/acme/Refund;
  args: [{$class: com.acme.Refund, refundNo: "RF#", cents: 500}]
  taken: {$class: com.acme.Result, code: 200, data: {$class: com.acme.Refunded, refundNo: "RF#", channel: {$class: com.acme.Channel, status: SUCCESS}}}
  refused: [{$class: com.acme.Result, code: 500, data: null}]
  unseen: [{$class: com.acme.Result, code: 200, data: {$class: com.acme.Refunded, refundNo: "RF#", channel: {$class: com.acme.Channel, status: FAILED}}}]

- method: freezeAccount       # Result<Boolean>
  types: J
  args: ["#"]
  taken: {$class: com.acme.Result, code: 200, msg: ok, data: true}
  unseen: [{$class: com.acme.Result, code: 200, msg: ok, data: false}, {$class: com.acme.Result, code: 200, msg: ok, data: null}]

- method: changePrice         # Result<Integer>, of rows changed
  types: Ljava/lang/String;J
  args: ["SKU#", 990]
  taken: {$class: com.acme.Result, code: 200, msg: ok, data: 1}
  unseen: [{$class: com.acme.Result, code: 200, msg: ok, data: 0}]

- method: openTicket          # Result<Long>, of the new id
  types: Ljava/lang/String;
  args: ["Parcel # is late"]
  taken: {$class: com.acme.Result, code: 200, msg: ok, data: "#"}
  unseen: [{$class: com.acme.Result, code: 200, msg: ok, data: null}]

- method: pushMessage         # a map, which gains an entry when it fails
  unclear: true
  types: Ljava/util/Map;
  args: [{to: "u#", title: Hello, body: "Order #"}]
  taken: {requestId: "r#"}
  unseen: [{requestId: "r#", error: "no such device"}]

- method: reportUsage         # JSON in a string
  types: Ljava/lang/String;
  args: ['{"meter":"m#","readings":[3,4]}']
  taken: '{"code":0,"id":"u#"}'
  unseen: ['{"code":17,"id":"u#"}']

- method: chargeWallet        # B refused every call of the samples
  types: JJ
  args: ["#", 100]
  never_taken: true
  taken: {$class: com.acme.Result, code: 1, msg: done}
  refused: [{$class: com.acme.Result, code: 0, msg: "the wallet is frozen"}]

# Overloads, no arguments, and names that sound like reads

- method: cancel              # one overload returns an error code
  unclear: true
  types: Ljava/lang/String;
  args: ["SO#"]
  taken: 0
  unseen: [1]

- method: cancel              # and the other the rows changed
  types: JLjava/lang/String;
  args: ["#", "out of stock"]
  taken: 1
  unseen: [0]

- method: rebuildIndex
  types: ""
  args: []
  taken: true
  unseen: [false]

- method: getOrCreateAccount
  types: J
  args: ["#"]
  taken: {$class: com.acme.Account, accountId: "#", balance: 0}
  unseen: [null]

- method: checkIn
  types: J
  args: ["#"]
  taken: true
  refused: [false]

- method: queryAndLockStock
  types: Ljava/lang/String;I
  args: ["SKU#", 2]
  taken: {$class: com.acme.Result, success: true, errorCode: null}
  unseen: [{$class: com.acme.Result, success: false, errorCode: NO_STOCK}]

# Batches, whose elements hold lists of their own

- method: batchInsertOrders   # returns a count
  types: Ljava/util/List;
  batch: 0
  args: [[{$class: com.acme.Order, orderNo: "SO#a", skus: ["A#", "B#"]}, {$class: com.acme.Order, orderNo: "SO#b", skus: ["C#", "D#"]}]]
  taken: 2
  unseen: [1, 0]

- method: shipOrders          # a row for each parcel, and none for an order
  unclear: true
  types: Ljava/util/List;
  batch: 0
  args: [[{$class: com.acme.Shipment, orderNo: "SO#a", parcels: ["P#1", "P#2"]}, {$class: com.acme.Shipment, orderNo: "SO#b", parcels: ["P#3", "P#4"]}]]
  taken: {$class: com.acme.Shipped, shippedParcels: ["P#1", "P#2", "P#3", "P#4"]}
  refused: [{$class: com.acme.Shipped, shippedParcels: ["P#1", "P#2"]}]
  unseen: [{$class: com.acme.Shipped, shippedParcels: []}]

- method: syncMembers         # each row has its status one level down
  types: Ljava/util/List;
  batch: 0
  args: [[{$class: com.acme.Member, memberId: "M#a", tags: [vip]}, {$class: com.acme.Member, memberId: "M#b", tags: [vip, new]}]]
  taken: [{$class: com.acme.Row, memberId: "M#a", outcome: {$class: com.acme.Outcome, code: 0}}, {$class: com.acme.Row, memberId: "M#b", outcome: {$class: com.acme.Outcome, code: 0}}]
  unseen: [[{$class: com.acme.Row, memberId: "M#a", outcome: {$class: com.acme.Outcome, code: 0}}, {$class: com.acme.Row, memberId: "M#b", outcome: {$class: com.acme.Outcome, code: 7}}]]
