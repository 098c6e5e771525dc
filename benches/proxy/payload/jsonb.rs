//! JSONB, byte for byte as Dubbo's fastjson2 serialization writes these classes: with type names,
//! and with field names as symbols.

use bytes::BufMut;

use super::keys::Key;
use super::order::Order;
use super::{JavaWriter, REASON, length_first};

const TYPED: u8 = 0x92;
const SYMBOL: u8 = 0x7f;
const OPEN: u8 = 0xa6;
const CLOSE: u8 = 0xa5;

pub struct Jsonb;

impl JavaWriter for Jsonb {
    const DUBBO_ID: u8 = 23;
    const TRIPLE_NAME: &str = "fastjson2";

    fn text(out: &mut Vec<u8>, text: &str) {
        length_first(out, |out| string(out, text));
    }

    fn byte(out: &mut Vec<u8>, byte: u8) {
        length_first(out, |out| out.extend([0xbd, byte]));
    }

    fn map(out: &mut Vec<u8>, entries: &[(&str, &str)]) {
        length_first(out, |out| {
            out.push(OPEN);
            entries.iter().flat_map(|(name, value)| [name, value]).for_each(|it| string(out, it));
            out.push(CLOSE);
        });
    }

    fn orders(out: &mut Vec<u8>, orders: &[Order]) {
        length_first(out, |out| {
            let mut symbols = Symbols::default();
            list(out, orders.len());
            orders.iter().for_each(|it| order(out, &mut symbols, it));
        });
    }

    fn result(out: &mut Vec<u8>, done: &[Key], failed: &[Key]) {
        length_first(out, |out| {
            let mut symbols = Symbols::default();
            symbols.write(out, TYPED, "com.shop.PushResult").push(OPEN);
            list(symbols.field(out, "done"), done.len());
            done.iter().for_each(|key| string(out, key));
            symbols.field(out, "failed").push(OPEN);
            for key in failed {
                string(out, key);
                string(out, REASON);
            }
            out.extend([CLOSE, CLOSE]);
        });
    }
}

fn order(out: &mut Vec<u8>, symbols: &mut Symbols, order: &Order) {
    symbols.write(out, TYPED, "com.shop.Order").push(OPEN);
    symbols.field(out, "amount").extend([0xb9, 2]);
    int(out, order.cents as usize);
    symbols.field(out, "createdAt").push(0xab);
    out.put_i64(order.created_at_ms);
    symbols.field(out, "customerId").push(0xbe);
    out.put_i64(order.customer_id);
    string(symbols.field(out, "id"), &order.id);
    string(symbols.field(out, "note"), &order.note);
    int(symbols.field(out, "priority"), order.priority.into());
    int(symbols.field(out, "quantity"), order.quantity.into());
    symbols.field(out, "shipTo").push(OPEN);
    string(symbols.field(out, "city"), &order.ship_to.city);
    string(symbols.field(out, "name"), &order.ship_to.name);
    string(symbols.field(out, "phone"), &order.ship_to.phone);
    string(symbols.field(out, "street"), &order.ship_to.street);
    out.push(CLOSE);
    string(symbols.field(out, "sku"), &order.sku);
    out.push(CLOSE);
}

/// Names of types and fields. Each is spelled out once, and is a number after that.
#[derive(Default)]
struct Symbols(Vec<&'static str>);

impl Symbols {
    fn write<'a>(&mut self, out: &'a mut Vec<u8>, tag: u8, name: &'static str) -> &'a mut Vec<u8> {
        out.push(tag);
        let id = self.0.iter().position(|known| *known == name).unwrap_or_else(|| {
            string(out, name);
            self.0.push(name);
            self.0.len() - 1
        });
        int(out, id);
        out
    }

    fn field<'a>(&mut self, out: &'a mut Vec<u8>, name: &'static str) -> &'a mut Vec<u8> {
        self.write(out, SYMBOL, name)
    }
}

/// ASCII.
fn string(out: &mut Vec<u8>, text: impl AsRef<[u8]>) {
    let text = text.as_ref();
    if text.len() < 48 {
        out.push(0x49 + text.len() as u8);
    } else {
        out.push(0x79);
        int(out, text.len());
    }
    out.extend_from_slice(text);
}

/// Up to 262,143.
fn int(out: &mut Vec<u8>, value: usize) {
    match value as u64 {
        value @ ..48 => out.put_uint(value, 1),
        value @ ..2048 => out.put_uint(0x3800 + value, 2),
        value => out.put_uint(0x44_0000 + value, 3),
    }
}

fn list(out: &mut Vec<u8>, len: usize) {
    if len < 16 {
        out.push(0x94 + len as u8);
    } else {
        out.push(0xa4);
        int(out, len);
    }
}
