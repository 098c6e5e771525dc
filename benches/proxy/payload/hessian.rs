//! Hessian2, byte for byte as hessian-lite 4.0 writes these classes.

use bytes::BufMut;

use super::keys::Key;
use super::order::{Order, PRIORITIES};
use super::{JavaWriter, REASON};

const ORDER_FIELDS: [&str; 9] =
    ["shipTo", "createdAt", "priority", "amount", "note", "quantity", "sku", "customerId", "id"];

/// Java cuts a longer string into chunks. No text here has a letter that it would count as two.
const CHUNK_LETTERS: usize = 0x8000;

pub struct Hessian;

impl JavaWriter for Hessian {
    const DUBBO_ID: u8 = 2;
    const TRIPLE_NAME: &str = "hessian4";

    fn text(out: &mut Vec<u8>, text: &str) {
        let mut rest = text;
        while let Some((end, _)) = rest.char_indices().nth(CHUNK_LETTERS) {
            out.push(b'R');
            out.put_u16(CHUNK_LETTERS as u16);
            out.extend_from_slice(&rest.as_bytes()[..end]);
            rest = &rest[end..];
        }
        last_chunk(out, rest.chars().count(), rest.as_bytes());
    }

    fn byte(out: &mut Vec<u8>, byte: u8) {
        int(out, byte.into());
    }

    fn map(out: &mut Vec<u8>, entries: &[(&str, &str)]) {
        out.push(b'H');
        entries.iter().flat_map(|(name, value)| [name, value]).for_each(|it| Self::text(out, it));
        out.push(b'Z');
    }

    fn orders(out: &mut Vec<u8>, orders: &[Order]) {
        list(out, orders.len());
        let mut objects = Objects::in_list();
        let mut priority_slots = [None; PRIORITIES.len()];
        for order in orders {
            let to = &order.ship_to;
            objects.open(out, "com.shop.Order", &ORDER_FIELDS);
            objects.open(out, "com.shop.Address", &["street", "city", "phone", "name"]);
            [&to.street, &to.city, &to.phone, &to.name].iter().for_each(|it| Self::text(out, it));
            out.push(0x4a);
            out.put_i64(order.created_at_ms);
            let priority = usize::from(order.priority);
            if let Some(slot) = priority_slots[priority] {
                out.push(0x51);
                int(out, slot);
            } else {
                priority_slots[priority] = Some(objects.slots);
                objects.open(out, "com.shop.Priority", &["name"]);
                Self::text(out, PRIORITIES[priority]);
            }
            objects.open(out, "java.math.BigDecimal", &["value"]);
            Self::text(out, &order.amount());
            Self::text(out, &order.note);
            int(out, order.quantity.into());
            Self::text(out, &order.sku);
            out.push(b'L');
            out.put_i64(order.customer_id);
            Self::text(out, &order.id);
        }
    }

    fn result(out: &mut Vec<u8>, done: &[Key], failed: &[Key]) {
        out.extend_from_slice(b"C\x13com.shop.PushResult\x92\x06failed\x04done\x60");
        Self::failed(out, failed);
        Self::done(out, done);
    }
}

impl Hessian {
    /// The result of a generic call: a map in place of the bean.
    pub fn generic_result(out: &mut Vec<u8>, done: &[Key], failed: &[Key]) {
        out.extend_from_slice(b"H\x05class\x13com.shop.PushResult\x04done");
        Self::done(out, done);
        Self::text(out, "failed");
        Self::failed(out, failed);
        out.push(b'Z');
    }

    fn done(out: &mut Vec<u8>, keys: &[Key]) {
        list(out, keys.len());
        keys.iter().for_each(|key| last_chunk(out, key.len(), key));
    }

    fn failed(out: &mut Vec<u8>, keys: &[Key]) {
        out.push(b'H');
        for key in keys {
            last_chunk(out, key.len(), key);
            Self::text(out, REASON);
        }
        out.push(b'Z');
    }

    /// The first of `orders` by itself. One order refers to nothing, so it is as in a list of one.
    pub fn order(out: &mut Vec<u8>, orders: &[Order]) {
        let list_at = out.len();
        Self::orders(out, &orders[..1]);
        out.remove(list_at);
    }
}

/// The classes defined so far, and the number of values that a reference can name.
pub struct Objects {
    classes: Vec<&'static str>,
    slots: usize,
}

impl Objects {
    pub fn in_list() -> Self {
        Self { classes: Vec::new(), slots: 1 }
    }

    pub fn open(&mut self, out: &mut Vec<u8>, class: &'static str, fields: &[&str]) {
        let index = self.classes.iter().position(|known| *known == class).unwrap_or_else(|| {
            out.push(b'C');
            Hessian::text(out, class);
            int(out, fields.len());
            fields.iter().for_each(|field| Hessian::text(out, field));
            self.classes.push(class);
            self.classes.len() - 1
        });
        out.push(0x60 + index as u8);
        self.slots += 1;
    }
}

fn last_chunk(out: &mut Vec<u8>, letters: usize, text: &[u8]) {
    match letters as u64 {
        len @ ..32 => out.put_uint(len, 1),
        len @ ..1024 => out.put_uint(0x3000 + len, 2),
        len => out.put_uint(0x53_0000 + len, 3),
    }
    out.extend_from_slice(text);
}

/// Up to 262,143.
fn int(out: &mut Vec<u8>, value: usize) {
    match value as u64 {
        value @ ..48 => out.put_uint(0x90 + value, 1),
        value @ ..2048 => out.put_uint(0xc800 + value, 2),
        value => out.put_uint(0xd4_0000 + value, 3),
    }
}

pub fn list(out: &mut Vec<u8>, len: usize) {
    if len < 8 {
        out.push(0x78 + len as u8);
    } else {
        out.push(0x58);
        int(out, len);
    }
}
