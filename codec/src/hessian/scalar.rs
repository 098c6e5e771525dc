//! Writing values with nothing inside them.

use super::string::{BINARY, write_string};
use super::{FOREIGN, NULL};
use crate::cursor::{CompactForms, put_tagged};
use crate::error::Result;
use crate::tree::{Node, Str, Tree, Width};

const INT: CompactForms = CompactForms { zeros: [0x90, 0xc8, 0xd4], shortest: -16..=47 };
const LONG: CompactForms = CompactForms { zeros: [0xe0, 0xf8, 0x3c], shortest: -8..=15 };

#[inline]
pub(super) fn write(tree: &Tree, node: Node, out: &mut Vec<u8>) -> Result<()> {
    match node {
        Node::Null => out.push(NULL),
        Node::Bool(value) => out.push(if value { b'T' } else { b'F' }),
        Node::Int(Width::Int, value) => write_int(value, out),
        Node::Int(Width::Long, value) => write_long(value, out),
        Node::Double(value) => write_double(value, out),
        Node::Date(millis) => write_date(millis, out),
        Node::Text(encoding, span) => write_string(Str { encoding, bytes: tree.bytes(span) }, out),
        Node::Binary(span) => BINARY.write(tree.bytes(span), out),
        _ => return Err(FOREIGN),
    }
    Ok(())
}

pub(super) fn write_int(value: i64, out: &mut Vec<u8>) {
    if !INT.write(value, out) {
        put_tagged(out, b'I', &(value as i32).to_be_bytes());
    }
}

pub(super) fn write_date(millis: i64, out: &mut Vec<u8>) {
    match i32::try_from(millis / 60_000) {
        Ok(minutes) if millis % 60_000 == 0 => put_tagged(out, 0x4b, &minutes.to_be_bytes()),
        _ => put_tagged(out, 0x4a, &millis.to_be_bytes()),
    }
}

pub(super) fn write_long(value: i64, out: &mut Vec<u8>) {
    if !LONG.write(value, out) {
        match i32::try_from(value) {
            Ok(value) => put_tagged(out, 0x59, &value.to_be_bytes()),
            Err(_) => put_tagged(out, b'L', &value.to_be_bytes()),
        }
    }
}

fn write_double(value: f64, out: &mut Vec<u8>) {
    let is = |other: f64| other.to_bits() == value.to_bits();
    let whole = value as i16;
    let thousandths = (value * 1000.0).round() as i32;
    match whole {
        0 | 1 if is(whole.into()) => out.push(0x5b + whole as u8),
        -128..128 if is(whole.into()) => out.extend([0x5d, whole as u8]),
        _ if is(whole.into()) => put_tagged(out, 0x5e, &whole.to_be_bytes()),
        _ if is(0.001 * f64::from(thousandths)) => {
            put_tagged(out, 0x5f, &thousandths.to_be_bytes())
        }
        _ => put_tagged(out, b'D', &value.to_be_bytes()),
    }
}
