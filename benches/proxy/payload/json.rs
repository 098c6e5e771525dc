//! The same call and reply as JSON text.

use super::REASON;
use super::keys::{Key, Template};
use super::order::{Address, Order, PRIORITIES, orders, words};

/// A list of arguments, the first of which is the list of orders.
pub fn request(out: &mut Vec<u8>, orders: &[Order]) {
    let orders: Vec<_> = orders.iter().map(order).collect();
    out.extend(format!("[[{}]]", orders.join(",")).bytes());
}

/// The orders of one call, each as a message of at least `bytes`.
pub fn messages(count: usize, bytes: usize) -> Vec<Template> {
    let rng = &mut fastrand::Rng::with_seed(1);
    let message = |mut it: Order| {
        let missing = bytes.saturating_sub(order(&it).len());
        it.note += &words(rng, missing);
        Template::new(order(&it).into_bytes())
    };
    orders(count).into_iter().map(message).collect()
}

fn order(order: &Order) -> String {
    let Order { id, customer_id, sku, quantity, created_at_ms, note, .. } = order;
    let Address { name, phone, city, street } = &order.ship_to;
    let amount = order.amount();
    let priority = PRIORITIES[usize::from(order.priority)];
    [
        format!(r#"{{"amount":{amount},"createdAt":{created_at_ms},"customerId":{customer_id}"#),
        format!(r#""id":"{id}","note":"{note}","priority":"{priority}","quantity":{quantity}"#),
        format!(r#""shipTo":{{"city":"{city}","name":"{name}","phone":"{phone}""#),
        format!(r#""street":"{street}"}},"sku":"{sku}"}}"#),
    ]
    .join(",")
}

pub fn result(out: &mut Vec<u8>, done: &[Key], failed: &[Key]) {
    out.extend_from_slice(br#"{"done":["#);
    for (index, key) in done.iter().enumerate() {
        string(out, (index > 0).then_some(b','), key);
    }
    out.extend_from_slice(br#"],"failed":{"#);
    for (index, key) in failed.iter().enumerate() {
        string(out, (index > 0).then_some(b','), key);
        string(out, Some(b':'), REASON.as_bytes());
    }
    out.extend_from_slice(b"}}");
}

fn string(out: &mut Vec<u8>, before: Option<u8>, text: &[u8]) {
    out.extend(before);
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
}
