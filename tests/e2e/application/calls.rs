//! The calls that the shop's consumer makes, and the rows that they should leave at B.

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Call {
    pub method: &'static str,
    pub args: Value,
}

impl Call {
    fn new(method: &'static str, args: Value) -> Self {
        Self { method, args }
    }

    pub fn command(&self) -> Value {
        json!({"method": self.method, "args": self.args})
    }

    /// One for each item, as B's `Database` writes them.
    pub fn rows(&self) -> Vec<Value> {
        match self.args[0].as_array() {
            Some(batch) => batch.iter().map(|item| json!([self.method, [item]])).collect(),
            None => vec![json!([self.method, self.args])],
        }
    }
}

fn order(number: u64) -> Value {
    let lines = json!([{"sku": "TEA", "quantity": 1 + number % 3}, {"sku": "CUP", "quantity": 2}]);
    json!({"orderNo": format!("SO-{number}"), "userId": number % 7, "amount": 19.9, "lines": lines})
}

/// Three orders. Calls with different numbers share none.
pub fn import_orders(number: u64) -> Call {
    let orders = [0, 1, 2].map(|index| order(number * 100 + index));
    Call::new("importOrders", json!([orders]))
}

/// B refuses the second order for good.
pub fn import_a_bad_order(number: u64) -> Call {
    let mut call = import_orders(number);
    call.args[0][1]["amount"] = (-1).into();
    call
}

pub fn notify_paid(number: u64) -> Call {
    Call::new("notifyPaid", json!([format!("SO-{}", number * 100 + 3), 19.9]))
}

/// One call of each write method. Rounds share no order, user or stock.
pub fn writes(round: u64) -> Vec<Call> {
    let id = |index: u64| round * 100 + index;
    let order_no = |index| format!("SO-{}", id(index));
    let stocks =
        [0, 1, 2].map(|it| json!({"sku": format!("SKU-{}", id(it)), "available": 40 + it}));
    let mobile = format!("1380000{}", id(0));
    let user = json!({"userId": id(10), "name": format!("User {round}"), "mobile": mobile});
    let refund = json!({"refundNo": format!("RF-{round}"), "orderNo": order_no(9), "amount": 5.5});
    vec![
        import_orders(round),
        Call::new("syncStock", json!([stocks])),
        Call::new("createOrder", json!([order(id(4))])),
        Call::new("cancelOrder", json!([order_no(5)])),
        Call::new("cancelOrder", json!([order_no(6), "out of stock"])),
        Call::new("deductStock", json!([order_no(7), "TEA", 2])),
        Call::new("releaseStock", json!([order_no(8), "TEA"])),
        Call::new("saveUser", json!([user])),
        Call::new("updateMobile", json!([id(11), mobile])),
        Call::new("deleteUser", json!([id(12)])),
        notify_paid(round),
        Call::new("refund", json!([refund])),
        Call::new("grantCoupon", json!([id(13), "WELCOME"])),
        Call::new("useCoupon", json!([format!("CP-{round}"), order_no(14)])),
    ]
}

/// One call of each query.
pub fn queries(round: u64) -> Vec<Call> {
    vec![
        Call::new("getOrder", json!([format!("SO-{round}")])),
        Call::new("listOrders", json!([round, 2])),
        Call::new("getStock", json!([format!("SKU-{round}")])),
        Call::new("queryStock", json!([["TEA", "CUP", format!("SKU-{round}")]])),
        Call::new("findById", json!([round])),
        Call::new("existsMobile", json!([format!("1380000{round}")])),
        Call::new("queryRefund", json!([format!("RF-{round}")])),
        Call::new("countCoupons", json!([round])),
    ]
}
