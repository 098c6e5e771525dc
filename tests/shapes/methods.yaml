# Methods as applications have them. `seen` is what `learn` sees and `later` what B answers to the first call once the
# draft runs, each with the first letters of its verdicts. `request` is what the draft must have; left out, the call is one
# item with no key. A map with `$class` is a Java object.

# One thing that holds a list.
- method: saveUser
  request: ["key: item.userId"]
  seen:
    - [[{$class: a.User, userId: 7, tags: [vip, new]}], null, S]
    - [[{$class: a.User, userId: 8, tags: []}], null, S]
  later: [[false, E], [no such user, E]]
- method: updateUser
  request: ["key: item.id"]
  seen:
    - - [{$class: a.UserDTO, id: 7, vip: true, note: null, addresses: [{$class: a.Address, id: 31}, {$class: a.Address, id: 32}]}]
      - {$class: a.UserDTO, id: 7, vip: true, note: null, addresses: [{$class: a.Address, id: 31}, {$class: a.Address, id: 32}]}
      - S
  later: [[null, E], [{$class: a.UserDTO, id: 7, vip: false, note: moved, addresses: []}, S]]
- method: createOrder
  seen:
    - - &order [{$class: a.CreateOrderRequest, userId: 7, items: [{$class: a.Item, sku: s1}, {$class: a.Item, sku: s2}]}]
      - {$class: a.R, success: true, orderNo: N1, outOfStock: []}
      - S
    - [*order, {$class: a.R, success: false, orderNo: null, outOfStock: [s2]}, E]
  later: [[{$class: a.R, success: true, orderNo: N2, outOfStock: [s1]}, E]]
- method: submit
  seen:
    - - [{$class: a.Order, orderNo: N1, goods: [{$class: a.Good, sku: s1}, {$class: a.Good, sku: s2}]}]
      - {$class: a.R, code: 0, goods: [{$class: a.Row, sku: s1, status: OK}, {$class: a.Row, sku: s2, status: FAILED}]}
      - E
- method: placeOrder
  seen: [[[7, [{$class: a.OrderLine, sku: s1}, {$class: a.OrderLine, sku: s2}]], ORD-20270001, S]]
  later: [[ORD-20270002, S], [E1001, E], [null, E]]
- method: assignRoles
  seen: [[[7, [11, 12]], true, S]]
  later: [[false, E], [null, E]]
- method: assignRoles
  seen: [[[7, [11, 12]], {$class: a.R, failed: []}, S], [[7, [11, 12]], {$class: a.R, failed: [12]}, E]]
- method: assignRoles
  seen: [[[7, [11, 12]], {$class: a.R, done: [11, 12], failed: []}, E]]
- method: addTags
  seen: [[[7, [vip, new]], 2, E]]
- method: addTags
  seen: [[[7, [vip, new]], [vip, new], E]]
- method: replaceAll
  seen: [[[[{$class: a.Banner, id: 1}, {$class: a.Banner, id: 2}]], null, S]]
- method: setBlacklist
  seen: [[[[u1, u2]], null, S]]
- method: postJournal
  seen: [[[[{$class: a.JournalEntry, id: 1, amount: 5}, {$class: a.JournalEntry, id: 2, amount: -5}]], null, S]]
- method: saveSettings
  seen: [[[{theme: dark, page.size: "20"}], null, S]]
- method: reserve
  seen: [[[N1, &lines [{$class: a.OrderLine, sku: s1}, {$class: a.OrderLine, sku: s2}]], {$class: a.R, success: false, failedSkus: [s2]}, E]]
- method: reserve
  seen: [[[{$class: a.ReserveRequest, orderNo: N1, items: *lines}], {$class: a.R, success: false, failedSkus: [s2]}, E]]
- method: saveOrderLines
  seen: [[[*lines], *lines, E]]
- method: updateAddresses
  seen: [[[7, [{$class: a.Address, city: X}, {$class: a.Address, city: Z}]], [9001, 9002], E]]
- method: checkout
  seen:
    - - [{$class: a.Cart, userId: 7, items: *lines}]
      - {$class: a.Result, code: 0, data: {$class: a.Placed, orderNo: N1, soldOut: []}}
      - S
  later: [[{$class: a.Result, code: 0, data: {$class: a.Placed, orderNo: null, soldOut: [s1]}}, E]]
- method: saveUser
  request: ["key: item.userId"]
  seen:
    - [[&user {$class: a.User, userId: 7, tags: [vip, new]}], {$class: a.Result, code: 0, data: *user}, S]
  later: [[{$class: a.Result, code: 0, data: null}, E]]

# Batches.
- method: saveAll
  request: ["items: args.0.*", "key: item.id"]
  seen: [[[[{$class: a.User, id: u1}]], {$class: a.Result, code: 0, data: 1}, S]]
  later: [[{$class: a.Result, code: 0, data: 0}, E]]
- method: grant
  request: ["items: args.0.userIds.*", "key: item", "on_newer: keep_both"]
  seen: [[[{$class: a.CouponRequest, couponId: c1, userIds: [u1, u2]}], {$class: a.R, done: [u1]}, SB]]
- method: saveUsers
  request: ["items: args.0.*", "key: item.id"]
  seen:
    - - &users [[{$class: a.User, id: u1, tags: [a1, b1, c1]}, {$class: a.User, id: u2, tags: [d1, e1]}]]
      - [{$class: a.User, id: u1, tags: [a1, b1, c1]}, {$class: a.User, id: u2, tags: [d1, e1]}]
      - SS
- method: saveAll
  request: ["items: args.0.*", "key: item.id"]
  seen: [[*users, 2, SS]]
  later: [[1, EE], [0, EE]]
- method: deleteByIds
  request: ["items: args.0.*", "key: item"]
  seen: [[[[11, 12]], true, SS]]
  later: [[false, EE]]
- method: batchAddPoints
  request: ["items: args.0.*"]
  seen: [[&points [[{$class: a.Points, userId: u1, amount: 5}, {$class: a.Points, userId: u2, amount: 7}]], null, SS]]
- method: batchAddPoints
  request: ["items: args.0.*", "key: item.userId", "on_newer: keep_both"]
  seen: [[*points, {$class: a.R, failed: [u2]}, SE]]
- method: batchUpdateStatus
  request: ["items: args.0.*", "key: item"]
  seen: [[[[11, 12], PAID], 2, SS]]
  later: [[1, EE]]
- method: grantCoupon
  request: ["items: args.1.*", "key: item", "on_newer: keep_both"]
  seen: [[[c1, [u1, u2]], {$class: a.R, failedUsers: [u2]}, SE]]

# Calls that are no versions of each other.
- method: addPoints
  seen: [[[7, 5], 105, S], [[7, 7], 112, S]]
  later: [[119, S], [-1, E], [0, E]]
- method: updateStock
  seen: [[[{$class: a.Stock, stockId: 3, delta: -1}], 1, S]]
  later: [[0, E], [2, E]]
- method: saveAddress
  seen: [[[{$class: a.Address, userId: 7, city: X}], null, S]]
- method: refreshCache
  seen: [[[], null, S]]
- method: updateOrderStatus
  seen: [[[{$class: a.OrderStatusDTO, orderId: 3, statusCode: 7}], null, S]]
- method: saveUserCourse
  seen: [[[{$class: a.UserCourse, userId: 3, courseId: 7}], null, S]]
- method: updateMenuIds
  seen: [[[7, [11, 12]], 2, E]]
- method: batchAddPoints
  request: ["items: args.0.*", "key: item", "on_newer: keep_both"]
  seen: [[[[11, 12], 5], 2, SS]]
- method: batchUpdateStock
  request: ["items: args.0.*", "key: item.stockId", "on_newer: keep_both"]
  seen: [[[[{$class: a.Stock, stockId: s1, delta: -1}, {$class: a.Stock, stockId: s2, delta: 2}]], null, SS]]

- method: addAddress
  seen: [[[{$class: a.Address, addressId: 3}], null, S]]
- method: deduct
  seen: [[[{$class: a.Stock, stockId: 3, amount: 2}], null, S]]
- method: grantCoupon
  seen: [[[{$class: a.Coupon, couponId: c3}, true], null, S]]
- method: insertAddress
  seen: [[[{$class: a.Address, id: 1, city: X}], null, S]]
- method: saveAddress
  seen: [[[{$class: a.Address, id: -1, city: X}], null, S]]
- method: saveUser
  seen: [[[{$class: a.User, userId: 7}, 12], null, S]]
- method: removeAddressByUserId
  seen: [[[7], null, S]]
- method: removeAddresses
  seen: [[[7], null, S]]
- method: removeAddress
  seen: [[[7, 3], null, S]]

# Calls that store, create or remove one thing.
- method: save
  request: ["key: item.id"]
  seen: [[[{$class: a.Address, id: 3, userId: 7}], null, S], [[{$class: a.Address, id: null, userId: 7}], null, S]]
- method: save
  request: ["key: item.userId"]
  seen: [[[{$class: a.User, userId: 7}, true], null, S]]
- method: updateShop
  request: ["key: item.shopId"]
  seen: [[[{$class: a.Shop, shopId: 7}], null, S]]
- method: createOrder
  request: ["key: item.orderNo"]
  seen: [[[{$class: a.Order, orderNo: N1, userId: 7}], null, S]]
- method: deleteUserById
  request: ["key: args.0"]
  seen: [[[7], null, S]]

# A good code, and a message that tells more.
- method: book
  seen:
    - [[N1], {$class: a.R, code: 200, message: ok, data: B-1001}, S]
    - [[N2], {$class: a.R, code: 200, message: "failed: out of stock", data: X}, E]
    - [[N3], {$class: a.R, code: 200, message: ask the manager, data: B-1003}, E]
  later:
    - [{$class: a.R, code: 200, message: ok, data: B-1004}, S]
    - [{$class: a.R, code: 200, message: ok, data: FAILED}, E]
    - [{$class: a.R, code: 200, message: on hold, data: B-1005}, E]
- method: book
  seen: [[[N1], {$class: a.R, success: true, msg: null}, S], [[N2], {$class: a.R, success: true, msg: ""}, S]]
  later: [[{$class: a.R, success: true, msg: sold out}, E]]
- method: book
  seen: [[[N1], {$class: a.R, code: 200, msg: null}, S], [[N2], {$class: a.R, code: 200, msg: ok}, S]]
  later: [[{$class: a.R, code: 200, msg: sold out}, E], [{$class: a.R, code: 200, msg: ""}, S]]
- method: book
  seen: [[[N1], {result: ok}, S]]
  later: [[{result: ok, error: insufficient funds}, E], [{result: ok, msg: sold out}, E]]
- method: book
  seen:
    - [[N1], {$class: a.R, code: 200, msg: "order SO-17 queued (2 lines)"}, S]
    - [[N2], {$class: a.R, code: 200, msg: "order SO-18 queued (1 lines)"}, S]
    - [[N3], {$class: a.R, code: 200, msg: "order SO-19 not found"}, E]
  later:
    - [{$class: a.R, code: 200, msg: "order SO-2000 queued (30 lines)"}, S]
    - [{$class: a.R, code: 200, msg: "order SO-21 queued (0 lines)"}, E]
    - [{$class: a.R, code: 200, msg: "order SO-22 is on hold"}, E]
- method: book
  seen:
    - [[N1], {$class: a.R, code: 0, msg: "成功3条,失败0条"}, S]
    - [[N2], {$class: a.R, code: 0, msg: "成功2条,失败1条"}, E]
  later: [[{$class: a.R, code: 0, msg: "成功12条,失败0条"}, S], [{$class: a.R, code: 0, msg: 库存不足}, E]]
- method: book
  seen:
    - [[Alice], {$class: a.R, code: 200, msg: guest Alice booked}, S]
    - [[Bob], {$class: a.R, code: 200, msg: guest Bob booked}, S]
  later: [[{$class: a.R, code: 200, msg: guest Carol booked}, S], [{$class: a.R, code: 200, msg: guest Carol not booked}, E]]
- method: book
  seen: [[[N1], {$class: a.R, code: 200, msg: paid}, E], [[N2], {$class: a.R, code: 200, msg: under review}, E]]
- method: book
  seen: [[[N1], {$class: a.R, code: 200, msg: 用户不存在}, E]]
- method: book
  seen: [[[N1], {$class: a.R, code: 0, msg: the wallet is frozen}, E]]
- method: saveAll
  request: ["items: args.0.*", "key: item.id"]
  seen: [[*users, {$class: a.R, code: 200, msg: ok}, SS], [*users, {$class: a.R, code: 200, msg: "error: disk full"}, EE]]
- method: saveAll
  request: ["items: args.0.*", "key: item.id"]
  seen:
    - [*users, {$class: a.R, code: 200, msg: 2 saved, failed: []}, SS]
    - [*users, {$class: a.R, code: 200, msg: some were left, failed: [u2]}, SE]
  later: [[{$class: a.R, code: 200, msg: 保存失败, failed: []}, EE]]
- method: saveAll
  request: ["items: args.0.*", "key: item.id"]
  seen: [[*users, [{$class: a.Row, id: u1, code: 200, msg: ok}, {$class: a.Row, id: u2, code: 200, msg: not found}], SE]]

# Replies.
- method: deduct
  seen: [[[N1], 1, E], [[N2], 0, E]]
- method: pay
  seen:
    - [[N1], {$class: a.Result, code: 200, msg: ok, data: null}, S]
    - [[N2], {$class: a.Result, code: 500, msg: busy, data: null}, E]
  later: [[{$class: a.Result, code: 40301, msg: hold, data: null}, E], [{$class: a.Result, code: 0, msg: null, data: null}, E], [null, E]]
- method: cancel
  request: ["key: args.0"]
  seen: [[[N1], {$class: a.Result, code: 0, data: true}, S]]
  later: [[{$class: a.Result, code: 0, data: false}, E], [{$class: a.Result, code: 0, data: null}, E]]
- method: create
  seen: [[[N1], {$class: a.Result, success: true, code: "0000", data: 9001}, S]]
  later:
    - [{$class: a.Result, success: true, code: "0000", data: 9002}, S]
    - [{$class: a.Result, success: true, code: "0000", data: 0}, E]
    - [{$class: a.Result, success: true, code: "1001", data: 9002}, E]
- method: charge
  seen:
    - [[N1], {$class: a.Result, code: 0, data: {$class: a.Payment, payNo: P1, status: PAID}}, S]
  later: [[{$class: a.Result, code: 0, data: {$class: a.Payment, payNo: P2, status: DECLINED}}, E], [{$class: a.Result, code: 0, data: null}, E]]
- method: ship
  seen: [[[N1], {$class: a.Result, code: 1, msg: success}, S], [[N2], {$class: a.Result, code: 0, msg: no stock}, E]]
- method: ship
  seen: [[[N1], {$class: a.Result, code: 1001, msg: no stock}, E]]
- method: ship
  seen: [[[N1], {$class: a.Receipt, trackingNo: T1, error: null}, S]]
  later: [[{$class: a.Receipt, trackingNo: null, error: null}, E], [{$class: a.Receipt, trackingNo: T2, error: lost}, E]]
- method: reserve
  seen: [[[N1], {$class: a.Receipt, orderNo: N1, reason: sold out}, E]]
- method: approve
  seen: [[[N1], {ok: true}, S]]
  later: [[{ok: false}, E], [{error: denied}, E]]
- method: notifyPaid
  seen: [[[N1], OK, S], [[N2], RETRY, E]]
  later: [[UNKNOWN, E]]
- method: register
  seen: [[[N1], 1, S]]
  later: [[2, E]]
- method: settle
  seen: [[[N1], {$class: a.Result, code: 0, data: PAID}, S]]
  later: [[{$class: a.Result, code: 0, data: ON_HOLD}, E]]
- method: book
  seen:
    - [[N1], {$class: a.Result, code: 0, data: B-1001}, S]
    - [[N2], {$class: a.Result, code: 0, data: no seats left}, E]
- method: lock
  seen: [[[N1], false, E]]
  later: [[true, S]]
- method: freeze
  seen: [[[N1], 0, E], [[N2], 0, E], [[N3], 1, E]]
- method: insert
  seen: [[[N1], 9001, S], [[N2], null, E]]
  later: [[0, E], [-1, E]]
