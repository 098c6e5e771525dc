//! The messages of `orders.proto`.

use super::REASON;
use super::keys::Key;
use super::order::Order;

const REMARK: &str = "Nightly export of the orders that were paid since the last run, to be shipped tomorrow morning";

pub fn request(out: &mut Vec<u8>, orders: &[Order]) {
    bytes(out, 1, "north");
    orders.iter().for_each(|it| message(out, 2, |out| order(out, it)));
    bytes(out, 3, REMARK);
}

fn order(out: &mut Vec<u8>, order: &Order) {
    bytes(out, 1, &order.id);
    number(out, 2, order.customer_id as u64);
    bytes(out, 3, &order.sku);
    number(out, 4, order.quantity.into());
    bytes(out, 5, order.amount());
    number(out, 6, order.priority.into());
    number(out, 7, order.created_at_ms as u64);
    message(out, 8, |out| {
        let to = &order.ship_to;
        for (field, text) in (1..).zip([&to.name, &to.phone, &to.city, &to.street]) {
            bytes(out, field, text);
        }
    });
    bytes(out, 9, &order.note);
}

pub fn result(out: &mut Vec<u8>, done: &[Key], failed: &[Key]) {
    done.iter().for_each(|key| bytes(out, 1, key));
    for key in failed {
        message(out, 2, |out| {
            bytes(out, 1, key);
            bytes(out, 2, REASON);
        });
    }
}

pub fn message(out: &mut Vec<u8>, field: u8, write: impl FnOnce(&mut Vec<u8>)) {
    let mut inner = Vec::with_capacity(4096);
    write(&mut inner);
    bytes(out, field, inner);
}

pub fn bytes(out: &mut Vec<u8>, field: u8, value: impl AsRef<[u8]>) {
    out.push(field << 3 | 2);
    varint(out, value.as_ref().len() as u64);
    out.extend_from_slice(value.as_ref());
}

fn number(out: &mut Vec<u8>, field: u8, value: u64) {
    if value != 0 {
        out.push(field << 3);
        varint(out, value);
    }
}

fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
